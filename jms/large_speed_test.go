package jms_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// BenchmarkLargeMessages measures the peak resident memory of a home that stores and delivers
// messages of nearly the largest size. It makes one run of each case, whatever -benchtime says.
// docs/benchmark-methods.md gives the method.
func BenchmarkLargeMessages(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is read from /proc")
	}
	const count, size = 24, 63 * mebibyte
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body) // it cannot fail

	report := func(b *testing.B, home *homeProcess, began time.Time) {
		b.ReportMetric(home.peakMemory(b), "peak-RSS-MiB")
		b.ReportMetric(count*size/mebibyte/time.Since(began).Seconds(), "MiB/s")
		b.ReportMetric(0, "ns/op")
	}
	b.Run("send then receive", func(b *testing.B) {
		home, began := startHomeProcess(b, b.TempDir()), time.Now()
		require.NoError(b, sendLarge(b, home.client, body, count))
		b.ReportMetric(home.peakMemory(b), "send-peak-RSS-MiB")
		receiveLarge(b, home.client, body, count)
		report(b, home, began)
	})
	b.Run("both at once", func(b *testing.B) {
		home, began := startHomeProcess(b, b.TempDir()), time.Now()
		sent := make(chan error, 1)
		go func() { sent <- sendLarge(b, home.client, body, count) }()
		receiveLarge(b, home.client, body, count)
		require.NoError(b, <-sent)
		report(b, home, began)
	})
}

// sendLarge sends count persistent messages, with up to eight of them unconfirmed.
func sendLarge(b *testing.B, n *jms.Node, body []byte, count int) (err error) {
	window := make([]*jms.Receipt, 8)
	for i := 0; i < count+len(window) && err == nil; i++ {
		receipt := &window[i%len(window)]
		if *receipt != nil {
			err = (*receipt).Wait(b.Context())
		}
		if i < count && err == nil {
			*receipt, err = n.SendAsync(b.Context(), backlogQueue, codec.Bytes(body))
		}
	}
	return err
}

// receiveLarge receives count messages, and fails unless each has the body.
func receiveLarge(b *testing.B, n *jms.Node, body []byte, count int) {
	consumer := consumeBacklog(b, n, "")
	for range count {
		d, err := consumer.Receive(b.Context())
		require.NoError(b, err)
		got, err := d.Bytes()
		require.NoError(b, err)
		require.True(b, bytes.Equal(body, got), "a message is not the one that was sent")
	}
}
