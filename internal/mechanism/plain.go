package mechanism

import (
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket/security"
)

func (h *handshake) plainClient(m security.PlainClient) error {
	if err := h.send(hello, zmtp.AppendShort(nil, m.User), zmtp.AppendShort(nil, m.Password)); err != nil {
		return err
	}
	if _, err := h.expect(welcome); err != nil {
		return err
	}
	if err := h.send(initiate, h.Metadata.Append(nil)); err != nil {
		return err
	}
	return h.expectMetadata(zmtp.Ready)
}

func (h *handshake) plainServer() error {
	data, err := h.expect(hello)
	if err != nil {
		return err
	}
	user, data, _ := zmtp.CutShort(data)
	password, rest, ok := zmtp.CutShort(data)
	if !ok || len(rest) > 0 {
		return protocolError("HELLO does not hold a user and a password")
	}
	if err := h.authorize(security.Client{User: string(user), Password: string(password)}); err != nil {
		return err
	}
	if err := h.send(welcome); err != nil {
		return err
	}
	h.Answer = zmtp.AppendCommand(nil, zmtp.Ready, h.Metadata.Append(nil))
	return h.expectMetadata(initiate)
}
