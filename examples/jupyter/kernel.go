package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log"
	"strings"
	"time"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

type kernel struct {
	session
	shell, control *pattern.Router
	iopub          *pattern.Pub
	executed       int
	stopping       bool
}

func run(ctx context.Context, connectionFile string) error {
	conn, err := readConnection(connectionFile)
	if err != nil {
		return err
	}
	// A client that reconnects comes back under the same identity.
	routed := socket.Config{Handover: true}
	k := &kernel{
		session: session{id: rand.Text(), key: []byte(conn.Key)},
		shell:   pattern.NewRouter(routed),
		control: pattern.NewRouter(routed),
		iopub:   pattern.NewPub(socket.Config{}),
	}
	stdin := pattern.NewRouter(routed) // clients connect to it, though an echo asks for no input
	heartbeat := pattern.NewRep(socket.Config{})
	for sock, port := range map[pattern.Socket]int{
		k.shell: conn.Shell, k.control: conn.Control, k.iopub: conn.IOPub, stdin: conn.Stdin, heartbeat: conn.Heartbeat,
	} {
		defer sock.Close()
		if _, err := sock.Bind(conn.endpoint(port)); err != nil {
			return err
		}
	}
	go heartbeat.Serve(ctx, echo) //nolint:errcheck // it ends when heartbeat is closed

	if err := k.serve(ctx); err != nil {
		return err
	}
	// The last reply and status are still queued.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return errors.Join(k.control.Shutdown(ctx), k.shell.Shutdown(ctx), k.iopub.Shutdown(ctx))
}

func echo(_ context.Context, ping socket.Msg) ([][]byte, error) { return ping.Frames, nil }

// serve answers requests until one asks for a shutdown. No cell takes long, so
// one goroutine does for both channels.
func (k *kernel) serve(ctx context.Context) error {
	for !k.stopping {
		channel := k.shell
		select {
		case <-k.shell.Readable():
		case <-k.control.Readable():
			channel = k.control
		case <-ctx.Done():
			return ctx.Err()
		}
		msg, err := channel.TryRecv()
		if errors.Is(err, socket.ErrWouldBlock) {
			continue
		} else if err != nil {
			return err
		}
		if err := k.handle(channel, msg.Frames); err != nil {
			log.Printf("request from %s: %v", msg.Peer.Address, err)
		}
	}
	return nil
}

func (k *kernel) handle(channel *pattern.Router, frames [][]byte) error {
	req, err := k.decode(frames)
	if err != nil {
		return err
	}
	k.publish(req, "status", object{"execution_state": "busy"})
	defer k.publish(req, "status", object{"execution_state": "idle"})

	content, err := k.answer(req)
	if err != nil {
		content = object{"status": "error", "ename": "BadRequest", "evalue": err.Error(), "traceback": []string{}}
	}
	reply, err := k.encode(req.route, req, strings.TrimSuffix(req.kind, "_request")+"_reply", content)
	if err != nil {
		return err
	}
	return channel.TrySend(reply...) // a client that has stopped reading must not hold up the rest
}

func (k *kernel) answer(req request) (object, error) {
	var args struct {
		Code    string `json:"code"`
		Silent  bool   `json:"silent"`
		Restart bool   `json:"restart"`
	}
	if err := json.Unmarshal(req.content, &args); err != nil {
		return nil, err
	}
	switch req.kind {
	case "kernel_info_request":
		return object{
			"status": "ok", "protocol_version": protocolVersion, "banner": "Every cell is printed back.",
			"implementation": kernelName, "implementation_version": "1.0",
			"language_info": object{"name": "text", "version": "1.0", "mimetype": "text/plain", "file_extension": ".txt"},
		}, nil
	case "execute_request":
		if !args.Silent {
			k.executed++
			k.publish(req, "execute_input", object{"code": args.Code, "execution_count": k.executed})
			k.publish(req, "stream", object{"name": "stdout", "text": args.Code})
		}
		return object{"status": "ok", "execution_count": k.executed, "user_expressions": object{}, "payload": []object{}}, nil
	case "is_complete_request":
		return object{"status": "complete"}, nil
	case "history_request":
		return object{"status": "ok", "history": []string{}}, nil
	case "shutdown_request":
		k.stopping = true
		return object{"status": "ok", "restart": args.Restart}, nil
	}
	return nil, errors.New("this kernel does not take that request")
}

// publish tells every client what a request is doing.
func (k *kernel) publish(parent request, kind string, content object) {
	frames, err := k.encode([][]byte{[]byte(kind)}, parent, kind, content)
	if err == nil {
		err = k.iopub.TrySend(frames...)
	}
	if err != nil {
		log.Printf("publish %s: %v", kind, err)
	}
}
