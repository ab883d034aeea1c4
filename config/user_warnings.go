package config

import (
	"cmp"
	"fmt"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/socket/security"
)

// listedUsers are all the users whom a node's lists admit. The zero value stands for
// unknown users, and warns of nobody.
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
func (d *document) listedUsers(o *Options, lists map[string]identityList, withClients bool) listedUsers {
	byProgram := o.Node.Server.Authorize != nil
	inUse := map[string]bool{
		"server.curve_allow": len(d.Server.CurveAllow) > 0, "server.plain_users_file": d.Server.PlainUsersFile != "",
		"stomp.plain_users_file": withClients && d.Stomp != nil && d.Stomp.PlainUsersFile != "",
		"amqp.plain_users_file":  withClients && d.AMQP != nil && d.AMQP.PlainUsersFile != "",
	}
	programHasList := false
	for label, files := range o.KeyFiles {
		if byProgram && len(files.Paths) > 0 && (files.Kind == CurveAllow || files.Kind == PlainUsers) {
			inUse[label], programHasList = true, true
		}
	}
	if byProgram && !programHasList || withClients && d.certifiesAMQPClients(o) {
		return listedUsers{}
	}
	users := map[string]bool{}
	for key, used := range inUse {
		list, isRead := lists[key]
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

// warning warns of a user who is on no list, and so can never be admitted. It is silent if
// the lists admit nobody at all, since that has a warning of its own.
func (l listedUsers) warning(user string) error {
	_, err := security.ParsePublicKey(user)
	if len(l.users) == 0 || l.users[user] || l.anyKey && err == nil {
		return nil
	}
	return cmp.Or(lint.Typo(user, l.sorted),
		fmt.Errorf("never matches, since no list of keys or users has %.80q: correct it, remove it, or add it to a list", user))
}
