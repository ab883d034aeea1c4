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

// The labels in [Options.KeyFiles] whose files are lists.
const (
	allowLabel   = "--curve-allow"
	serversLabel = "--curve-server-file"
	usersLabel   = "--plain-users-file"
)

// maxNamed bounds how many entries a report names for each kind of change to a list.
const maxNamed = 10

// A roster is a list of keys or of users, by public key or by user. It leaves out how the
// list is spelled and divided among files.
type roster map[string]rosterEntry

type rosterEntry struct {
	keyName  string
	password [sha256.Size]byte // its digest
}

// rosters reads the lists that d and o name, by key or label. It leaves out a list that has
// a mistake, which is for Open to tell, and a pipe, which is for Open to read.
func (d *document) rosters(o *Options) map[string]roster {
	all := map[string]roster{}
	add := func(key string, read func([]string) (roster, error), paths ...string) {
		if len(paths) == 0 || paths[0] == "" || slices.ContainsFunc(paths, isPipe) {
			return
		}
		if list, err := read(paths); err == nil {
			all[key] = list
		}
	}
	add("server.curve_allow", readKeyRoster, texts(d.Server.CurveAllow)...)
	add("client.curve_server_file", readKeyRoster, texts(d.Client.CurveServerFile)...)
	add("server.plain_users_file", readUserRoster, string(d.Server.PlainUsersFile))
	if d.Stomp != nil {
		add("stomp.plain_users_file", readUserRoster, string(d.Stomp.PlainUsersFile))
	}
	if d.AMQP != nil {
		add("amqp.plain_users_file", readUserRoster, string(d.AMQP.PlainUsersFile))
	}
	add(allowLabel, readKeyRoster, o.KeyFiles[allowLabel]...)
	add(serversLabel, readKeyRoster, o.KeyFiles[serversLabel]...)
	add(usersLabel, readUserRoster, o.KeyFiles[usersLabel]...)
	if len(d.Client.CurveServer) > 0 {
		servers := roster{}
		for _, key := range d.Client.settings().CurveServers {
			servers[key.String()] = rosterEntry{}
		}
		all["client.curve_server"] = servers
	}
	return all
}

func readKeyRoster(paths []string) (roster, error) {
	names, err := security.ReadNamedKeys(paths...)
	list := roster{}
	for key, name := range names {
		list[key.String()] = rosterEntry{keyName: norm.NFC.String(name)}
	}
	return list, err
}

func readUserRoster(paths []string) (roster, error) {
	list := roster{}
	for _, path := range paths {
		passwords, err := credentials.ReadPasswords(path)
		if err != nil {
			return nil, err
		}
		for user, password := range passwords {
			list[norm.NFC.String(user)] = rosterEntry{password: sha256.Sum256([]byte(password))}
		}
	}
	return list, nil
}

// digest is never empty, since a list that admits nobody differs from none.
func (r roster) digest() string {
	digest := sha256.New()
	for _, id := range sortedKeys(r) {
		fmt.Fprintf(digest, "%q%q%x", id, r[id].keyName, r[id].password)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// label names an entry for people. Keys may share a name, so a key is always given.
func (r roster) label(id string) string {
	if name := r[id].keyName; name != "" {
		return fmt.Sprintf("%s (%s)", name, id)
	}
	return fmt.Sprintf("%.80s", id)
}

// changesTo says in one line how next differs from r.
func (r roster) changesTo(next roster) string {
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
