package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp"
	"github.com/skeinmq/skein/jms/gateway/stomp"
)

type nodeSection struct {
	place
	Dir            filePath       `toml:"dir"`
	Bind           []bindEndpoint `toml:"bind,empty"`
	Peers          []dialEndpoint `toml:"peers,empty"`
	Insecure       bool           `toml:"insecure"`
	OutboxMessages count          `toml:"outbox_messages"`
	OutboxBytes    size           `toml:"outbox_bytes"`
	SetUserID      bool           `toml:"set_user_id"`
	Gateways       []ruleUser     `toml:"gateways,empty"`

	Replica  replicaName                     `toml:"replica"`
	Replicas map[replicaName]replicaEndpoint `toml:"replicas"`
}

func (n *nodeSection) check() error {
	errs := []error{distinct(n.key("bind"), n.Bind), distinct(n.key("peers"), n.Peers), distinct(n.key("gateways"), n.Gateways)}
	if n.has("replicas") {
		errs = append(errs, checkMembers(n.key("replicas"), n.Replicas))
	}
	return errors.Join(errs...)
}

// distinct refuses a repeated endpoint, unless a wildcard makes it a new one.
func distinct[T ~string](at place, endpoints []T) error {
	seen := map[T]bool{}
	for i, e := range endpoints {
		if seen[e] && !strings.HasSuffix(string(e), "*") && !strings.HasSuffix(string(e), ":0") {
			return at.item(i).errorf("%s is listed twice", e)
		}
		seen[e] = true
	}
	return nil
}

// Options are what a program, or the command's flags, add to a file.
type Options struct {
	// Node is the base of the node's configuration, for a Logger, an Intercept
	// and so on. Its Dir, outbox limits, Replica and Replicas override the file's.
	// Its endpoints, gateways and resources are added, and where both declare a name,
	// the file's settings hold unless Node gives any. Either may switch SetUserID on.
	// Security, TLS and Authorize come from one of the two: to have both is an error.
	// The node's endpoints may have the schemes in the Transports of its Server and
	// its Client. Load a file that has those schemes with LoadFor.
	Node jms.Config
	// Queues and Topics are more that the node is to be a home of. One that the
	// file or Node declares, or that the node has stored, keeps its settings.
	Queues, Topics []string
	// Bind is more endpoints for the node to listen on.
	Bind []string
	// Metrics overrides the HOST:PORT of [metrics], or switches that on.
	Metrics string
	// Stomp and AMQP override where [stomp] and [amqp] bind, or switch those on.
	Stomp, AMQP []string

	// Reread, if set, returns the Options for each [Service.Reload], given the file as it is
	// then. It is for a program that reads keys or passwords into Node itself. An error
	// refuses the reload.
	Reread func(*File) (Options, error)
	// KeyFiles has the files and directories that such a program reads, under labels of its
	// choice. A reload reports a label as changed when the contents of its files have.
	// The labels "--curve-allow", "--curve-server-file" and "--plain-users-file" are for lists as
	// those flags of "skein node" read them. A reload says who has joined or left such a list,
	// and a rule's user who is on no list draws a warning.
	KeyFiles map[string][]string
}

// clone returns a copy that the caller's later changes do not reach.
func (o Options) clone() Options {
	n, r := &o.Node, &o.Node.Resources
	for _, list := range []*[]string{&o.Queues, &o.Topics, &o.Bind, &o.Stomp, &o.AMQP, &n.Peers, &n.Gateways, &n.Server.Origins} {
		*list = slices.Clone(*list)
	}
	o.KeyFiles, n.Replicas = maps.Clone(o.KeyFiles), maps.Clone(n.Replicas)
	n.Server.Transports, n.Client.Transports = maps.Clone(n.Server.Transports), maps.Clone(n.Client.Transports)
	r.Queues, r.Topics, r.Exchanges = maps.Clone(r.Queues), maps.Clone(r.Topics), maps.Clone(r.Exchanges)
	r.Subscriptions, r.Bindings = slices.Clone(r.Subscriptions), slices.Clone(r.Bindings)
	return o
}

// A Plan is the outline of the node that a file and some Options describe.
type Plan struct {
	Dir         string
	Bind, Peers []string
	// Stomp and AMQP are where the listeners for those protocols bind.
	Stomp, AMQP []string
	// Gossips is whether the node may also link to peers that it discovers.
	Gossips bool
	// Replica and Replicas are as in [jms.Config], with the names in lower case. A member
	// that is given no Bind has its own endpoint there.
	Replica  string
	Replicas map[string]string
}

// dialled returns the endpoints of the node's peers, and of its set's members.
func (p Plan) dialled() []string {
	return slices.Concat(p.Peers, slices.Sorted(maps.Values(p.Replicas)))
}

// Plan returns the outline of what [File.Open] would start.
func (f *File) Plan(o Options) Plan {
	n := &f.doc.Node
	p := Plan{Dir: cmp.Or(o.Node.Dir, string(n.Dir)), Bind: texts(n.Bind), Peers: texts(n.Peers), Gossips: f.doc.Discovery != nil}
	p.Stomp, p.AMQP = o.Stomp, o.AMQP
	if len(p.Stomp) == 0 && f.doc.Stomp != nil {
		p.Stomp = slices.Clone(f.doc.Stomp.Bind)
	}
	if len(p.AMQP) == 0 && f.doc.AMQP != nil {
		p.AMQP = slices.Clone(f.doc.AMQP.Bind)
	}
	if o.Node.Bind != "" {
		p.Bind = addEndpoints[bindEndpoint](p.Bind, []string{o.Node.Bind})
	}
	p.Bind, p.Peers = addEndpoints[bindEndpoint](p.Bind, o.Bind), addEndpoints[dialEndpoint](p.Peers, o.Node.Peers)
	p.Replica, p.Replicas = n.membership(&o.Node)
	if own := p.Replicas[p.Replica]; own != "" && len(p.Bind) == 0 {
		p.Bind = []string{own}
	}
	return p
}

// addEndpoints appends those of more that list lacks, however they are spelled.
// A malformed one is kept for the node to refuse.
func addEndpoints[T ~string, P interface {
	*T
	UnmarshalText([]byte) error
}](list, more []string) []string {
	known := list
	for _, text := range more {
		var e T
		if P(&e).UnmarshalText([]byte(text)) != nil || !slices.Contains(known, string(e)) {
			list = append(list, text)
		}
	}
	return list
}

// Check returns the mistakes that only show when f is to be opened, such as a
// binding to a queue that neither f nor o declares. It reads no key file, and
// starts nothing. [File.Open] calls it first.
//
// If the file has schemes for which o has no transport, Check returns only those.
// The same goes for a mistake in what makes the node a member of a replica set.
func (f *File) Check(o Options) error {
	d, plan := &f.doc, f.Plan(o)
	transports, err := o.transports()
	if err != nil {
		return err
	}
	if err := report(d.checkNodeSchemes(transports)...); err != nil {
		return err
	}
	if err := report(d.checkMembership(&o, plan, transports)); err != nil {
		return err
	}
	server, client := transports.server, transports.client
	errs := d.checkReferences(f.merged(&o), plan.Dir != "")
	if len(plan.Peers) == 0 && len(plan.Bind) == 0 && !plan.Gossips {
		errs = append(errs, d.checkRoutes(f.merged(&o))...)
	}
	errs = append(errs, d.Server.clash(&o.Node.Server), d.Client.clash(&o.Node.Client), d.Server.checkTLSIsUsed(server, plan.Bind, plan.listeners()))
	if !plan.Gossips {
		errs = append(errs, d.Client.checkTLSIsUsed(client, plan.dialled(), nil))
	}
	for _, endpoint := range plan.Bind {
		errs = append(errs, cmp.Or(new(bindEndpoint).UnmarshalText([]byte(endpoint)), checkScheme(server, endpoint)))
	}
	for _, endpoint := range plan.Peers {
		errs = append(errs, cmp.Or(new(dialEndpoint).UnmarshalText([]byte(endpoint)), checkScheme(client, endpoint)))
	}
	if len(d.Access) > 0 && o.Node.Authorize != nil {
		errs = append(errs, d.key("access").errorf("a flag or the program also decides what peers may do: keep one of the two"))
	}
	if len(o.Stomp) > 0 {
		errs = append(errs, stomp.Config{Bind: o.Stomp}.Check())
	}
	if len(o.AMQP) > 0 {
		errs = append(errs, amqp.Config{Bind: o.AMQP}.Check())
	}
	if o.Metrics != "" {
		if err := new(bindAddress).UnmarshalText([]byte(o.Metrics)); err != nil {
			errs = append(errs, fmt.Errorf("metrics: %w", err))
		}
	}
	return report(errs...)
}

// merged returns every resource that f and o name.
func (f *File) merged(o *Options) jms.Resources {
	r := f.declared(o)
	addMissing(r.Queues, o.Queues, nil)
	addMissing(r.Topics, o.Topics, nil)
	return r
}

// declared returns the resources whose settings f and o decide.
func (f *File) declared(o *Options) jms.Resources {
	r, base := f.Resources(), o.Node.Resources
	overlay(r.Queues, base.Queues)
	overlay(r.Topics, base.Topics)
	overlay(r.Exchanges, base.Exchanges)
	r.Subscriptions, r.Bindings = append(r.Subscriptions, base.Subscriptions...), append(r.Bindings, base.Bindings...)
	addStandardExchanges(r)
	return r
}

func overlay[T comparable](file, base map[string]T) {
	var unset T
	for _, text := range slices.Sorted(maps.Keys(base)) {
		n := cleanName(text)
		if _, declared := file[n]; !declared || base[text] != unset {
			file[n] = base[text]
		}
	}
}

// nodeConfig reads the node's keys. It leaves declaring, binding and dialling
// to the starters, except that a member opens with its first endpoint: with none,
// it would bind the one that the set has for it.
func (f *File) nodeConfig(o Options, warn func(error)) (jms.Config, error) {
	d, cfg, plan := &f.doc, o.Node, f.Plan(o)
	cfg.Dir, cfg.Bind, cfg.Peers = plan.Dir, "", nil
	cfg.Replica, cfg.Replicas = plan.Replica, plan.Replicas
	if cfg.Replica != "" {
		cfg.Bind = plan.Bind[0]
	}
	cfg.Resources, cfg.Insecure = jms.Resources{}, cfg.Insecure || d.Node.Insecure
	cfg.OutboxMessages = cmp.Or(cfg.OutboxMessages, int64(d.Node.OutboxMessages))
	cfg.OutboxBytes = cmp.Or(cfg.OutboxBytes, int64(d.Node.OutboxBytes))
	cfg.SetUserID = cfg.SetUserID || d.Node.SetUserID
	cfg.Gateways = slices.Concat(texts(d.Node.Gateways), cfg.Gateways)
	if len(d.Access) > 0 {
		cfg.Authorize = authorizer(d.Access)
	}
	err := report(d.Server.applyToNode(&cfg.Server, warn), d.Client.applyToNode(&cfg.Client, warn))
	return cfg, cmp.Or(err, d.checkSharedKey(&cfg))
}

func startLinks(s *Service, f *File, o *Options) error {
	n, plan := &f.doc.Node, f.Plan(*o)
	for i, endpoint := range plan.Bind {
		if i == 0 && s.config.Bind != "" {
			continue
		}
		if _, err := s.node.Bind(endpoint); err != nil {
			return blameItem(n.key("bind"), i, len(n.Bind), err)
		}
	}
	if len(plan.Peers) == 0 {
		return nil
	}
	// As part of the node's Config, the peers are those that a reload may drop.
	cfg := s.config
	cfg.Peers = plan.Peers
	result, err := s.node.Reconfigure(s.ctx, cfg)
	if err == nil && len(result.Warnings) > 0 {
		err = errors.New(result.Warnings[0])
	}
	if n.has("peers") {
		return n.key("peers").wrap(err)
	}
	return err
}

// blameItem gives err its place, if item i is among those that the file listed.
func blameItem(list place, i, listed int, err error) error {
	if i >= listed {
		return err
	}
	return list.item(i).wrap(err)
}
