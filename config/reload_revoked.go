package config

import (
	"fmt"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/socket/security"
)

// warnOfRevokedServers warns of each key that the node stops admitting as a client's key,
// but still trusts as a server's key. The key's holder keeps any link that this node dials.
func (r *reload) warnOfRevokedServers() {
	client, dials := r.cfg.Client.Security.(security.CurveClient)
	_, serves := r.cfg.Server.Security.(security.CurveServer)
	before, after := r.inForce.server.Authorize, r.cfg.Server.Authorize
	if !dials || !serves || before == nil || after == nil {
		return
	}
	for _, key := range mechanism.ServerKeys(client) {
		holder := security.Client{Mechanism: "CURVE", Key: key}
		if _, err := before(r.ctx, holder); err != nil {
			continue
		}
		if _, err := after(r.ctx, holder); err != nil {
			r.warn(fmt.Errorf("the key %s is no longer admitted, but is still trusted as a server's, so a link that this node dials to its holder stays: "+
				"to end that too, take the key from curve_server or curve_server_file", key))
		}
	}
}
