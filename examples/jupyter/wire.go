package main

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// On the wire a message is
//
//	route..., delimiter, signature, header, parent header, metadata, content
const (
	delimiter       = "<IDS|MSG>"
	protocolVersion = "5.3"
)

type object = map[string]any

type request struct {
	route   [][]byte // the identities that lead back to the client
	header  []byte   // as it came, to be the parent of every answer
	kind    string
	content []byte
}

// A session signs and checks messages.
type session struct {
	id  string
	key []byte
}

// sign returns nothing if there is no key, which is how Jupyter turns signing off.
func (s session) sign(parts [][]byte) []byte {
	if len(s.key) == 0 {
		return nil
	}
	mac := hmac.New(sha256.New, s.key)
	for _, part := range parts {
		mac.Write(part)
	}
	return hex.AppendEncode(nil, mac.Sum(nil))
}

func (s session) decode(frames [][]byte) (request, error) {
	at := slices.IndexFunc(frames, func(frame []byte) bool { return string(frame) == delimiter })
	if at < 0 || len(frames) < at+6 {
		return request{}, errors.New("not a Jupyter message")
	}
	signature, parts := frames[at+1], frames[at+2:at+6]
	if !hmac.Equal(signature, s.sign(parts)) { // in constant time
		return request{}, errors.New("wrong signature")
	}
	var header struct {
		Kind string `json:"msg_type"`
	}
	if err := json.Unmarshal(parts[0], &header); err != nil {
		return request{}, fmt.Errorf("bad header: %w", err)
	}
	return request{route: frames[:at], header: parts[0], kind: header.Kind, content: parts[3]}, nil
}

func (s session) encode(route [][]byte, parent request, kind string, content object) ([][]byte, error) {
	header, err := json.Marshal(object{
		"msg_id": rand.Text(), "msg_type": kind, "session": s.id, "username": "kernel",
		"date": time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"), "version": protocolVersion,
	})
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	parts := [][]byte{header, parent.header, []byte("{}"), body}
	return slices.Concat(route, [][]byte{[]byte(delimiter), s.sign(parts)}, parts), nil
}
