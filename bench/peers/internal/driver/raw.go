package driver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
)

// On raw TCP, a message is its length in four bytes, and then its payload.
const (
	headerSize = 4
	batchSize  = 256 << 10
)

var rawRoles = map[string]role{
	"pull": raw(rawReceive), "push": raw(rawPush),
	"rep": raw(rawEcho), "req": raw(rawReq),
	"router": raw(rawEcho), "dealer": raw(rawDealer),
	"fanout": raw(rawPush), "subs": raw(rawReceive),
	"sink": raw(rawSink), "paced": raw(rawPaced),
}

// raw makes a role of play, which is given a connection for each peer.
func raw(play func(Task, []net.Conn) error) role {
	return func(_ context.Context, t Task) error {
		open := func() (net.Conn, error) { return net.Dial("tcp", t.address()) }
		if t.Role == t.Server {
			l, err := t.listen()
			if err != nil {
				return err
			}
			defer l.Close()
			open = l.Accept
		}
		conns := make([]net.Conn, t.Peers)
		for i := range conns {
			var err error
			if conns[i], err = open(); err != nil {
				return err
			}
		}
		return play(t, conns)
	}
}

func rawMessage(t Task) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(t.Size)), t.payload()...)
}

// rawBatch is built once, so that sending costs nothing but the writes.
func rawBatch(t Task) []byte {
	return bytes.Repeat(rawMessage(t), max(1, batchSize/(headerSize+t.Size)))
}

func rawPut(t Task, w io.Writer, batch []byte) flow {
	return func(n int) error {
		for left := n * (headerSize + t.Size); left > 0; left -= len(batch) {
			if _, err := w.Write(batch[:min(left, len(batch))]); err != nil {
				return err
			}
		}
		return nil
	}
}

// rawGet walks the messages where they were read, and copies none.
func rawGet(size int, r io.Reader) flow {
	buf := make([]byte, batchSize)
	var pos, end int
	return func(n int) (err error) {
		for range n {
			if end-pos < headerSize {
				kept := copy(buf, buf[pos:end])
				read, err := io.ReadAtLeast(r, buf[kept:], headerSize-kept)
				if err != nil {
					return err
				}
				pos, end = 0, kept+read
			}
			if int(binary.BigEndian.Uint32(buf[pos:])) != size {
				return errSize
			}
			for pos += headerSize + size; pos > end; {
				pos -= end
				if end, err = r.Read(buf); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func rawReceive(t Task, conns []net.Conn) error {
	gets := make([]flow, len(conns))
	for i, c := range conns {
		gets[i] = rawGet(t.Size, c)
	}
	return timeStreams(t.Count, gets...)
}

func rawPush(t Task, conns []net.Conn) error {
	batch := rawBatch(t)
	return together(len(conns), func(i int) error { return rawPut(t, conns[i], batch)(t.Count) })
}

func rawEcho(_ Task, conns []net.Conn) error {
	buf := make([]byte, batchSize)
	for {
		n, err := conns[0].Read(buf)
		if err != nil {
			return err
		}
		if _, err := conns[0].Write(buf[:n]); err != nil {
			return err
		}
	}
}

func rawReq(t Task, conns []net.Conn) error {
	message, get := rawMessage(t), rawGet(t.Size, conns[0])
	return timeTrips(t.Count, func() error {
		if _, err := conns[0].Write(message); err != nil {
			return err
		}
		return get(1)
	})
}

func rawDealer(t Task, conns []net.Conn) error {
	return timeWindow(t.Count, window, rawPut(t, conns[0], rawBatch(t)), rawGet(t.Size, conns[0]))
}

func rawSink(t Task, conns []net.Conn) error {
	r, message := bufio.NewReaderSize(conns[0], batchSize), rawMessage(t)
	frames := [][]byte{message[headerSize:]}
	return timeArrivals(t, func() ([][]byte, error) {
		if _, err := io.ReadFull(r, message); err != nil {
			return nil, err
		}
		if int(binary.BigEndian.Uint32(message)) != t.Size {
			return nil, errSize
		}
		return frames, nil
	})
}

func rawPaced(t Task, conns []net.Conn) error {
	message := rawMessage(t)
	return pace(t, func(payload []byte) error {
		copy(message[headerSize:], payload)
		_, err := conns[0].Write(message)
		return err
	})
}
