package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/pattern/rpc"
)

// An answerLine is what --all prints for one server.
type answerLine struct {
	Server string          `json:"server"`
	Reply  json.RawMessage `json:"reply,omitempty"`
	Error  *answerError    `json:"error,omitempty"`
}

type answerError struct {
	Code    rpc.Code        `json:"code"`
	Message string          `json:"message"`
	Details json.RawMessage `json:"details,omitempty"`
}

func (c *caller) expectedServers() int {
	if c.Peers > 0 {
		return int(c.Peers)
	}
	return max(len(c.Endpoints.dialled()), 1)
}

// awaitAll waits up to --timeout for every server to connect. A server that does not
// connect is no error, since the others can still be asked.
func (c *caller) awaitAll(ctx context.Context) error {
	waiting, cancel := c.withTimeout(ctx)
	defer cancel()
	if err := c.client.WaitPeers(waiting, c.expectedServers()); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

func (c *caller) askAll(ctx context.Context, value encodedValue) error {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	answers, err := c.unary().CallAll(ctx, c.client, value, c.metadata, rpc.FailFast())
	if err != nil {
		return c.explain(ctx, err)
	}
	var lines []answerLine
	for _, answer := range answers {
		lines = append(lines, c.lineOf(answer))
	}
	for _, endpoint := range c.Endpoints.dialled() {
		asked := slices.ContainsFunc(answers, func(a rpc.Answer[encodedValue]) bool { return a.Server.Endpoint == endpoint })
		if !asked && len(answers) < c.expectedServers() {
			lines = append(lines, answerLine{Server: endpoint, Error: &answerError{Code: rpc.Unavailable, Message: "not connected"}})
		}
	}

	replies := 0
	for _, line := range lines {
		if err := c.std.writeJSON(line); err != nil {
			return err
		}
		if line.Error == nil {
			replies++
		}
	}
	if servers := max(len(lines), c.expectedServers()); replies < servers {
		return fmt.Errorf("%d of %s failed or did not connect", servers-replies, plural(uint64(servers), "server"))
	}
	return nil
}

func (c *caller) lineOf(answer rpc.Answer[encodedValue]) answerLine {
	line := answerLine{Server: answer.Server.Address}
	if len(c.Endpoints.Bind) == 0 || slices.Contains(c.Endpoints.dialled(), answer.Server.Endpoint) {
		line.Server = answer.Server.Endpoint
	}
	err := answer.Err
	if err == nil {
		line.Reply, err = c.Codec.toJSON(answer.Value)
	}
	if e, ok := errors.AsType[*rpc.Error](err); ok {
		line.Error = &answerError{e.Code, e.Message, detailsJSON(e)}
	} else if err != nil {
		line.Error = &answerError{Code: rpc.CodeOf(err), Message: err.Error()}
	}
	return line
}
