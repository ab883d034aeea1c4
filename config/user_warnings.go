package config

import (
	"cmp"
	"fmt"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/socket/security"
)

// listedUsers are all the users whom a node's lists admit. The zero value doubts nobody.
type listedUsers struct {
	// users has the PLAIN users, the keys and their names.
	users  map[string]bool
	sorted []string
	// anyKey says that a key need not be listed.
	anyKey bool
}

// listedUsers returns the users of the node's peers and, if withClients is set, those of its
// STOMP and AMQP clients. It returns the zero value if a user may come from elsewhere than a
// list, or if a list cannot be read.
func (d *document) listedUsers(o *Options, rosters map[string]roster, withClients bool) listedUsers {
	byProgram := o.Node.Server.Authorize != nil
	inUse := map[string]bool{
		"server.curve_allow": len(d.Server.CurveAllow) > 0, "server.plain_users_file": d.Server.PlainUsersFile != "",
		allowLabel: byProgram && len(o.KeyFiles[allowLabel]) > 0, usersLabel: byProgram && len(o.KeyFiles[usersLabel]) > 0,
		"stomp.plain_users_file": withClients && d.Stomp != nil && d.Stomp.PlainUsersFile != "",
		"amqp.plain_users_file":  withClients && d.AMQP != nil && d.AMQP.PlainUsersFile != "",
	}
	if byProgram && !inUse[allowLabel] && !inUse[usersLabel] || withClients && d.certifiesAMQPClients(o) {
		return listedUsers{}
	}
	users := map[string]bool{}
	for key, used := range inUse {
		list, isRead := rosters[key]
		if !used {
			continue
		}
		if !isRead {
			return listedUsers{}
		}
		for id, entry := range list {
			users[id], users[cmp.Or(entry.keyName, id)] = true, true
		}
	}
	return listedUsers{users: users, sorted: sortedKeys(users), anyKey: d.Server.CurveAllowAny}
}

// warning finds a user who can never be admitted. A list that admits nobody has a warning of
// its own.
func (l listedUsers) warning(user string) error {
	_, err := security.ParsePublicKey(user)
	if len(l.users) == 0 || l.users[user] || l.anyKey && err == nil {
		return nil
	}
	return cmp.Or(lint.Typo(user, l.sorted),
		fmt.Errorf("never matches, since no list of keys or users has %.80q: correct it, remove it, or add it to a list", user))
}
