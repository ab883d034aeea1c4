package websocket

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// noMask is the key of a client's frame that leaves its payload as it is.
const noMask = "\x00\x00\x00\x00"

func TestPingsWaitForTheEndOfAFrameAndOnlyTheLastIsAnswered(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var out bytes.Buffer
		pings := strings.Repeat("\x89\x81"+noMask+"a", 1000) + "\x89\x81" + noMask + "z"
		c := newConn(bufio.NewReader(strings.NewReader(pings)), &out, "", false)
		e := c.NewEncoder()
		_, err := c.WriteFrames(e.AppendPayload(e.AppendHeader(nil, Binary, 2), []byte("h")), &e)
		require.NoError(t, err)

		c.Ping()
		_, err = readAll(c)
		require.Equal(t, io.EOF, err)
		time.Sleep(time.Hour)
		assert.ErrorIs(t, c.CloseWrite(), io.ErrShortWrite)
		_, err = c.WriteFrames(e.AppendPayload(nil, []byte("i")), &e)
		require.NoError(t, err)
		assert.Equal(t, "\x82\x02hi"+"\x8a\x01z"+"\x89\x00", out.String())
	})
}

func TestReadingDoesNotWaitForAPongThatCannotBeWritten(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		c := newConn(bufio.NewReader(strings.NewReader("\x89\x80"+noMask+"\x82\x82"+noMask+"hi")), near, "", false)
		messages, _ := readAll(c)
		assert.Equal(t, []string{"hi"}, messages)
		synctest.Wait()
		require.NoError(t, near.Close()) // the bubble fails unless this ends the pong's goroutine
	})
}

func TestWritingGoesOnAfterThePeersCloseUntilItIsAnswered(t *testing.T) {
	var out bytes.Buffer
	c := newConn(bufio.NewReader(strings.NewReader("\x88\x82"+noMask+"\x03\xe9")), &out, "", false)
	assert.False(t, c.OwesClose())
	_, _, err := c.Next()
	require.Equal(t, io.EOF, err)
	require.NoError(t, c.WriteMessage(Text, []byte("bye")))
	assert.True(t, c.OwesClose())
	require.NoError(t, c.CloseWrite())
	require.NoError(t, c.CloseWrite())
	assert.False(t, c.OwesClose())
	assert.Error(t, c.WriteMessage(Text, nil))
	assert.Equal(t, "\x81\x03bye"+"\x88\x02\x03\xe9", out.String())
}

func TestAPingThatPrecedesACloseIsAnsweredFirst(t *testing.T) {
	var out bytes.Buffer
	c := newConn(bufio.NewReader(strings.NewReader("\x89\x82"+noMask+"hi"+"\x88\x80"+noMask)), &out, "", false)
	_, _, err := c.Next()
	require.Equal(t, io.EOF, err)
	require.NoError(t, c.CloseWrite())
	assert.Equal(t, "\x8a\x02hi"+"\x88\x02\x03\xe8", out.String())
}
