package stomp

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

// BenchmarkThroughAQueue moves persistent messages of 1 KiB from one client to another.
func BenchmarkThroughAQueue(b *testing.B) {
	for _, headers := range []string{"ack:auto", "ack:client-individual", "ack:client-individual prefetch-count:1"} {
		b.Run(headers, func(b *testing.B) {
			l := listen(b, jms.Config{Dir: b.TempDir()}, Config{})
			sender, taker := dial(b, l).login(""), dial(b, l).login("")
			taker.do("SUBSCRIBE id:1 destination:/queue/a " + headers)
			const batch = 16
			sends := bytes.Repeat([]byte("SEND\ndestination:/queue/a\ncontent-length:1024\n\n"+strings.Repeat("x", 1024)+"\x00"), batch)
			b.ReportAllocs()
			b.ResetTimer()
			go func() {
				for sent := 0; sent < b.N; sent += batch {
					assert.NoError(b, sender.write(sends))
				}
			}()
			for range (b.N + batch - 1) / batch * batch {
				if m := taker.expect("MESSAGE"); m.Has("ack") {
					require.NoError(b, taker.write([]byte("ACK\nid:"+m.Get("ack")+"\n\n\x00")))
				}
			}
			taker.do("DISCONNECT")
		})
	}
}
