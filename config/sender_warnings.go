package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

// senderWarnings checks the settings by which a node says who sent a message.
func (d *document) senderWarnings(o *Options, plan Plan) (warnings []error) {
	node := d.key("node")
	setsUser := d.Node.SetUserID || o.Node.SetUserID
	hasGateways := len(d.Node.Gateways)+len(o.Node.Gateways) > 0
	if !setsUser && hasGateways {
		return []error{node.key("gateways").errorf("gateways have no effect, and any sender can write any JMSXUserID: give set_user_id = true in [node]")}
	}
	listens := len(plan.Bind)+len(plan.listeners()) > 0
	if setsUser && listens && !d.peersHaveUserNames(o) && !d.clientsHaveUserNames(o) && !d.Server.isCurveServer() {
		return []error{node.key("set_user_id").errorf(
			"no peer has a user, so JMSXUserID is removed from every peer's messages: give plain_users_file or curve_secret_file in [server]")}
	}
	if !hasGateways {
		return nil
	}
	keys, users := d.allowedKeys(), d.listedUsers(o, d.identityLists(o), false)
	for i, user := range d.Node.Gateways {
		warnings = append(warnings, node.key("gateways").item(i).wrap(d.gatewayWarning(string(user), keys, users, o)))
	}
	for _, user := range o.Node.Gateways {
		if err := d.gatewayWarning(user, keys, users, o); err != nil {
			warnings = append(warnings, node.key("gateways").errorf("the gateway %.80q: %w", user, err))
		}
	}
	return warnings
}

// gatewayWarning warns of a gateway user who could never send a message.
func (d *document) gatewayWarning(user string, keys keyNames, users listedUsers, o *Options) error {
	if user == every {
		return errors.New(`"*" is one user's name here, and no wildcard: list each gateway`)
	}
	if err := cmp.Or(d.userWarning(user, keys, d.peersHaveUserNames(o)), users.warning(user)); err != nil || len(d.Access) == 0 {
		return err
	}
	var known []string
	for _, r := range d.Access {
		if listed(r.Actions, action(jms.ActionSend)) && slices.ContainsFunc(keys.spellings(user), func(u string) bool { return r.appliesTo(u, "", "") }) {
			return nil
		}
		known = append(known, texts(r.Users)...)
	}
	slices.Sort(known)
	return cmp.Or(lint.Typo(user, known), fmt.Errorf("no access rule lets %.80q send: add a rule, or correct the name", user))
}
