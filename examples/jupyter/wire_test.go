package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDecodeAcceptsOnlyWhatWasSigned(f *testing.F) {
	s := session{key: []byte("key")}
	frames, err := s.encode([][]byte{[]byte("client")}, request{header: []byte("{}")}, "execute_request", object{"code": "1"})
	require.NoError(f, err)
	_, err = s.decode(frames)
	require.NoError(f, err)
	signed := bytes.Join(frames, []byte("\n"))
	f.Add(signed)
	f.Add(bytes.Replace(signed, []byte(`"1"`), []byte(`"2"`), 1))
	f.Add([]byte(delimiter))
	f.Fuzz(func(t *testing.T, data []byte) {
		if req, err := s.decode(bytes.Split(data, []byte("\n"))); err == nil {
			require.JSONEq(t, `{"code":"1"}`, string(req.content))
		}
	})
}
