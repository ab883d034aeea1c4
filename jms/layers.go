package jms

// This file describes the layers of the package. A file's name starts with its layer, and each
// layer uses only those below it. layers_test.go holds the code to that.
//
//	node*.go         Node: opens the parts, wires them together and closes them.
//	    │            Its public methods delegate to the parts.
//	demux.go         The handler of each link: hands every operation that arrives to
//	    │            the client, the home or the administration server.
//	adminserver*.go  Answers administrators: statistics, reloads, drains, backups and
//	    │            changes of replicas.
//	client*.go       Sends and consumes, under one lock. Consumer, Session, Delivery,
//	    │            Receipt and Admin are here.
//	the other files  What all layers share: settings, statistics, errors, access control
//	                 and the node's lifetime.
//
// The home, which holds the messages, is package internal/home. The client never calls it to send
// or to consume: a node has a link to itself, and its client uses that like any other link.
//
// Where a layer needs something from above, Node gives it a function or a small interface when it
// builds the layer: see clientConfig and adminServer.
//
// Within the client, client_admin*.go make an administrator's requests, and client_listener*.go
// act for the remote clients of the STOMP and AMQP listeners. A message that is sent passes through
// client_send.go, client_route.go, client_dispatch.go and client_sendstream.go. A message that is
// received passes through client_attachment.go, client_prefetch.go, client_receive.go and
// client_settle.go.
