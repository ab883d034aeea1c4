// Package zmq4compat gives Skein's sockets the Socket interface of
// github.com/go-zeromq/zmq4. A program moves by changing its constructor lines:
//
//	sock := zmq4.NewDealer(ctx, zmq4.WithID(id))             // before
//	sock := zmq4compat.NewDealer(ctx, zmq4compat.WithID(id)) // after
//
// The differences that matter most are these, and docs/migration.md has the
// rest:
//
//   - Send queues, so call Close before the program exits. Close writes what is
//     queued, and returns a [*socket.ShutdownError] if it cannot.
//   - PUSH and DEALER send each message to one peer, as ZeroMQ specifies, and
//     not to all.
//   - A ROUTER's Send to a peer that is not there is [socket.ErrUnknownPeer].
//     With [WithDropUnroutable] it drops the message silently, as go-zeromq does.
//
// An [Option] that cannot be honoured makes Listen and Dial fail.
//
// The package imports only Skein's public packages, and schemename.
package zmq4compat
