package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms"
)

// inForce is the configuration that a Service runs with. Service.reloading guards it.
type inForce struct {
	file    *File
	options Options
	values  values
	lists   map[string]identityList
	// server is how the node's own endpoints check their peers.
	server    trust.Settings
	peers     []string
	bridges   map[name]*runningBridge
	listeners []*runningListener
	// declared names each resource that the configuration has had since the start.
	declared map[string]bool
	// stopDeclaring, if set, cancels declareInBackground and waits for it to end. It
	// reports whether the replica set had yet to answer.
	stopDeclaring func() (unanswered bool)
}

// Reload reads the service's file again, with every file that the file names, and applies
// it to the running node. The [Options] still add to the file and override it. Reload logs
// what it did. Concurrent calls run one at a time.
//
// Reload applies access rules, users, keys, certificates, gateways, peers, bridges and
// resources, and ends the connections and consumers that those no longer allow. It deletes
// no resource. The result names every other key that differs from what the node runs with:
// those need a restart.
//
// After an error nothing has changed. The file's mistakes are joined as [Load] joins them.
func (s *Service) Reload(ctx context.Context) (jms.ReloadResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	if err := s.reloading.Acquire(ctx, 1); err != nil {
		return jms.ReloadResult{}, cmp.Or(s.Err(), err)
	}
	defer s.reloading.Release(1)
	if err := s.Err(); err != nil {
		return jms.ReloadResult{}, err
	}
	r := &reload{Service: s}
	err := r.read()
	if err == nil {
		err = r.apply(ctx)
	}
	switch {
	case err == nil:
		s.logReload(r.report)
		return r.report, nil
	case ctx.Err() != nil: // as when the node stops
		s.log.Info("the reload was interrupted, and nothing has changed", "cause", err)
	default:
		for _, cause := range flatten([]error{err}) {
			s.log.Error("the reload was refused, and nothing has changed", "cause", cause)
		}
	}
	return jms.ReloadResult{}, err
}

// A reload is one call of Reload.
type reload struct {
	*Service
	report jms.ReloadResult

	// The method read fills in the fields below, and changes nothing in the Service.
	file      *File
	options   Options
	cfg       jms.Config
	values    values
	lists     map[string]identityList
	listeners []trust.Settings // for each that runs
	bridges   map[name]*bridgeStart
	// held has the keys that usually reload, but whose change needs a restart this time.
	held map[string]bool
}

// read reads and checks every file.
func (r *reload) read() (err error) {
	now := &r.inForce
	r.options, r.held = now.options, map[string]bool{}
	if r.file, err = now.file.reread(r.options); err != nil {
		return err
	}
	if r.file.source.path != "" && !r.file.source.isRegular {
		r.warn(fmt.Errorf("%s is no regular file, so only the files that it names were read again", r.file.source.name))
	}
	if err := r.file.checkFiles(&r.options); err != nil {
		return err
	}
	if reread := r.options.Reread; reread != nil {
		if r.options, err = reread(r.file); err != nil {
			return err
		}
		r.options = r.options.clone()
		r.options.Reread = reread
	}
	if err := r.file.Check(r.options); err != nil {
		return err
	}
	if r.cfg, err = r.file.nodeConfig(r.options, r.warn); err != nil {
		return err
	}
	r.warn(errors.Join(r.file.Warnings(r.options)...))
	if len(now.file.doc.Access) > 0 && r.cfg.Authorize == nil {
		r.warn(errors.New("no access rule is left, so every admitted peer may now send, consume and host anywhere"))
	}
	r.lists = r.file.doc.identityLists(&r.options)
	r.cfg.Peers, r.values = r.file.Plan(r.options).Peers, r.file.values(&r.options, &r.cfg, r.lists)

	wanted := r.cfg.Server
	server, kept := now.server.Successor(trust.Of(wanted))
	r.cfg.Server = server.In(wanted)
	r.hold("server", kept)
	r.warnOfRevokedServers()
	return report(r.readListeners(wanted), r.readBridges())
}

// warn adds a warning to the report for each error that err joins. err may be nil.
func (r *reload) warn(err error) {
	for _, warning := range flatten([]error{err}) {
		r.report.Warnings = append(r.report.Warnings, warning.Error())
	}
}

// hold records which security keys of a section keep their old values until a restart.
func (r *reload) hold(section string, kept trust.Kept) {
	var keys []string
	if kept.Mechanism {
		keys = append(keys, mechanismKeys...)
	}
	if kept.TLS {
		keys = append(keys, tlsKeys...)
	}
	if kept.ClientAuth {
		keys = append(keys, "tls_ca")
	}
	differs := false
	for _, key := range keys {
		key = section + "." + key
		r.held[key], differs = true, differs || r.inForce.values[key] != r.values[key]
	}
	if len(keys) > 0 && !differs { // the change has come from the Options
		r.report.NeedsRestart = append(r.report.NeedsRestart, section)
	}
}

// apply makes the checks that need the running node, and then switches to the new
// configuration.
func (r *reload) apply(ctx context.Context) error {
	closeProbes, err := r.probeBridges(ctx)
	defer closeProbes()
	if err != nil {
		return err
	}
	// The node takes all or nothing, and no later step refuses the reload.
	resources, result, err := r.reconfigureNode(ctx)
	if err != nil {
		return err
	}
	r.report.Disconnected, r.report.Warnings = result.Disconnected, append(r.report.Warnings, result.Warnings...)
	r.hold("client", trust.Kept{Mechanism: slices.Contains(result.NeedsRestart, "Client.Security")})
	r.switchListeners()
	r.compareKeys()
	r.switchBridges()
	r.reportResources(resources)

	now := &r.inForce
	now.file, now.options, now.server, now.peers = r.file, r.options, trust.Of(r.cfg.Server), r.cfg.Peers
	return nil
}

// compareKeys reports the keys that differ, and notes the new values of those that were applied.
func (r *reload) compareKeys() {
	now := &r.inForce
	for _, key := range now.values.differences(r.values) {
		section, _, _ := strings.Cut(key, ".")
		isIdle := (section == "stomp" || section == "amqp") && !r.followsFile(section)
		switch {
		case classOf(key) == needsRestart || r.held[key] || isIdle:
			r.report.NeedsRestart = append(r.report.NeedsRestart, key)
			continue
		case section != "bridges" && key != "node.peers": // those have lines of their own
			r.changed("%s", r.describeChange(key))
		}
		now.values[key], now.lists[key] = r.values[key], r.lists[key]
	}
	slices.Sort(r.report.NeedsRestart)
	for _, endpoint := range scheme.Missing(now.peers, r.cfg.Peers) {
		r.changed("node.peers: removed %s", endpoint)
	}
	for _, endpoint := range scheme.Missing(r.cfg.Peers, now.peers) {
		r.changed("node.peers: added %s", endpoint)
	}
}

// describeChange describes a key that has changed. For a list of keys or users, it also
// says which entries were added and removed.
func (r *reload) describeChange(key string) string {
	before, after := r.inForce.lists[key], r.lists[key]
	isUnread := before == nil && r.inForce.values[key] != "" || after == nil && r.values[key] != ""
	if changes := before.changesTo(after); changes != "" && !isUnread {
		return key + ": " + changes
	}
	return key
}

func (r *reload) changed(format string, args ...any) {
	r.report.Changed = append(r.report.Changed, fmt.Sprintf(format, args...))
}

func (s *Service) logReload(r jms.ReloadResult) {
	for _, line := range r.Changed {
		s.log.Info("the reload has changed a setting", "what", line)
	}
	for _, key := range r.NeedsRestart {
		s.log.Warn("a changed setting needs a restart", "key", key)
	}
	for _, resource := range r.Undeclared {
		s.log.Info("a resource has left the configuration, and is kept", "resource", resource)
	}
	for _, warning := range r.Warnings {
		s.log.Warn("the reload has a warning", "cause", warning)
	}
	s.log.Info("reloaded", "changed", len(r.Changed), "needs_restart", len(r.NeedsRestart), "disconnected", r.Disconnected)
}

// sortedKeys returns the keys of m in order.
func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
