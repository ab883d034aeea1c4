// Package envelopejson writes and reads envelopes as JSON, with nothing lost, for
// the command's lines and the gateways' bodies. docs/command.md has the form.
//
// Of Skein it imports only codec.
package envelopejson
