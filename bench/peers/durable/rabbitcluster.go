package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/skeinmq/skein/bench/peers/internal/rig"
	"github.com/skeinmq/skein/internal/rabbitmq"
)

// findRabbitMQ returns the path of the rabbitmq-server that was named, or else of the one on
// PATH. If none was named and PATH has none, the path is empty.
func findRabbitMQ(named string) (string, error) {
	path, err := rabbitmq.Find(named)
	if strings.TrimSpace(named) == "" && errors.Is(err, exec.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("--rabbitmq must name the program rabbitmq-server: %w", err)
	}
	return path, nil
}

// serveRabbitMQ runs three nodes until ctx ends, or one of them does. The address that
// ready gets is a [rig.RabbitMQ] in JSON.
func serveRabbitMQ(ctx context.Context, program, dir string, ready func(addr string)) error {
	r, err := rig.NewRabbitMQ(program, dir, replicaNames...)
	if err != nil {
		return err
	}
	addr, err := json.Marshal(r)
	if err != nil {
		return err
	}
	g := rig.NewGroup(ctx)
	g.Start("start RabbitMQ", func() error {
		_, err := r.Start(g)
		if err == nil {
			ready(string(addr))
		}
		return err
	})
	return g.Wait()
}
