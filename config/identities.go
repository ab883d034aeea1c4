package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/internal/credentials"
	"github.com/skeinmq/skein/socket/security"
)

// maxNamed bounds how many entries a report names for each kind of change to a list.
const maxNamed = 10

// An identityList is a list of keys or of users, indexed by public key or by user name. It
// does not record how the list is spelled, or how it is divided among files.
type identityList map[string]identity

type identity struct {
	keyName  string
	password [sha256.Size]byte // its digest
}

// identityLists reads the lists that d and o name, and returns them by the file's key or by
// their label in o.KeyFiles. It leaves out a list that has a mistake, which Open reports,
// and a pipe, which only Open may read.
func (d *document) identityLists(o *Options) map[string]identityList {
	all := map[string]identityList{}
	add := func(key string, read func([]string) (identityList, error), paths ...string) {
		if len(paths) == 0 || paths[0] == "" || slices.ContainsFunc(paths, isPipe) {
			return
		}
		if list, err := read(paths); err == nil {
			all[key] = list
		}
	}
	add("server.curve_allow", readKeyList, texts(d.Server.CurveAllow)...)
	add("client.curve_server_file", readKeyList, texts(d.Client.CurveServerFile)...)
	add("server.plain_users_file", readUserList, string(d.Server.PlainUsersFile))
	if d.Stomp != nil {
		add("stomp.plain_users_file", readUserList, string(d.Stomp.PlainUsersFile))
	}
	if d.AMQP != nil {
		add("amqp.plain_users_file", readUserList, string(d.AMQP.PlainUsersFile))
	}
	for label, files := range o.KeyFiles {
		switch files.Kind {
		case CurveAllow, CurveServers:
			add(label, readKeyList, files.Paths...)
		case PlainUsers:
			add(label, readUserList, files.Paths...)
		}
	}
	if len(d.Client.CurveServer) > 0 {
		servers := identityList{}
		for _, key := range d.Client.settings().CurveServers {
			servers[key.String()] = identity{}
		}
		all["client.curve_server"] = servers
	}
	return all
}

func readKeyList(paths []string) (identityList, error) {
	names, err := security.ReadNamedKeys(paths...)
	list := identityList{}
	for key, name := range names {
		list[key.String()] = identity{keyName: norm.NFC.String(name)}
	}
	return list, err
}

func readUserList(paths []string) (identityList, error) {
	list := identityList{}
	for _, path := range paths {
		passwords, err := credentials.ReadPasswords(path)
		if err != nil {
			return nil, err
		}
		for user, password := range passwords {
			list[norm.NFC.String(user)] = identity{password: sha256.Sum256([]byte(password))}
		}
	}
	return list, nil
}

// digest returns a digest of the entries. It is never empty, since a list that admits
// nobody must differ from having no list.
func (r identityList) digest() string {
	digest := sha256.New()
	for _, id := range sortedKeys(r) {
		fmt.Fprintf(digest, "%q%q%x", id, r[id].keyName, r[id].password)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// label names an entry for people. Keys may share a name, so a key is always given.
func (r identityList) label(id string) string {
	if name := r[id].keyName; name != "" {
		return fmt.Sprintf("%s (%s)", name, id)
	}
	return fmt.Sprintf("%.80s", id)
}

// changesTo says in one line how next differs from r.
func (r identityList) changesTo(next identityList) string {
	var removed, added, renamed, newPassword []string
	for _, id := range sortedKeys(r) {
		switch entry, stays := next[id]; {
		case !stays:
			removed = append(removed, r.label(id))
		case entry.keyName != r[id].keyName:
			renamed = append(renamed, r.label(id)+" to "+next.label(id))
		case entry.password != r[id].password:
			newPassword = append(newPassword, r.label(id))
		}
	}
	for _, id := range sortedKeys(next) {
		if _, was := r[id]; !was {
			added = append(added, next.label(id))
		}
	}
	var parts []string
	say := func(change string, labels []string) {
		slices.Sort(labels)
		if more := len(labels) - maxNamed; more > 0 {
			labels = append(labels[:maxNamed], fmt.Sprintf("and %d more", more))
		}
		if len(labels) > 0 {
			parts = append(parts, change+" "+strings.Join(labels, ", "))
		}
	}
	say("removed", removed)
	say("added", added)
	say("renamed", renamed)
	say("a new password for", newPassword)
	return strings.Join(parts, "; ")
}
