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
		errs = append(errs, checkReplicas(n.key("replicas"), n.Replicas))
	}
	return errors.Join(errs...)
}

// distinct refuses an endpoint that is listed twice, unless it has a wildcard, which gives
// a different address each time.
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
	// Node is the base of the node's configuration, and the place for a Logger, an
	// Intercept and so on. It is combined with the file like this:
	//
	// Its Dir, outbox limits, Replica and Replicas override the file's. Its endpoints,
	// gateways and resources are added to the file's. Where both declare a resource, the
	// file's settings hold unless Node gives any. Either may switch SetUserID on. Security,
	// TLS and Authorize must each come from only one of the two.
	//
	// The node's endpoints may have the schemes in the Transports of Node.Server and
	// Node.Client. Use [LoadFor] to load a file that has those schemes.
	Node jms.Config
	// Queues and Topics are more queues and topics that the node is to be a home of. If the
	// file or Node declares one of them, or the node has it stored, it keeps those
	// settings.
	Queues, Topics []string
	// Bind is more endpoints for the node to listen on.
	Bind []string
	// Metrics overrides the HOST:PORT of [metrics], or switches that on.
	Metrics string
	// Stomp and AMQP override where [stomp] and [amqp] bind, or switch those on.
	Stomp, AMQP []string

	// Reread, if set, is called by each [Service.Reload] with the file as it is then, and
	// returns the Options for that reload. It is for a program that reads keys or passwords
	// into Node itself. If Reread returns an error, the reload is refused.
	Reread func(*File) (Options, error)
	// KeyFiles names the files that such a program reads, under labels of the program's
	// choice. A reload reports a label as changed when the contents of its files have
	// changed.
	KeyFiles map[string]KeyFiles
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
	// Replica and Replicas are as in [jms.Config], with the names in lower case. If a
	// replica is given no endpoint to bind, Bind has its own endpoint from Replicas.
	Replica  string
	Replicas map[string]string
}

// dialled returns the endpoints of the node's peers and replicas.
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
	p.Replica, p.Replicas = n.replicaSet(&o.Node)
	if own := p.Replicas[p.Replica]; own != "" && len(p.Bind) == 0 {
		p.Bind = []string{own}
	}
	return p
}

// addEndpoints appends to list those of more that list lacks, however they are spelled. It
// keeps a malformed endpoint, for the node to refuse.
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
// If the file has schemes for which o has no transport, Check returns only those mistakes.
// Likewise, if the settings of the replica set have mistakes, it returns only those.
func (f *File) Check(o Options) error {
	d, plan := &f.doc, f.Plan(o)
	transports, err := o.transports()
	if err != nil {
		return err
	}
	if err := report(d.checkNodeSchemes(transports)...); err != nil {
		return err
	}
	if err := report(d.checkReplicaSet(&o, plan, transports)); err != nil {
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

// nodeConfig returns the node's configuration, with its key files read. The result has no
// resources, endpoints or peers, since the starters add those later. The exception is a
// replica, which opens with its first endpoint: with none, it would bind the endpoint that
// Replicas gives it.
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
	// Set the peers with Reconfigure and not Connect, because a reload removes only the
	// peers that are in the node's Config.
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

// blameItem gives err the place of item i, if that item is one of the first listed, which
// came from the file.
func blameItem(list place, i, listed int, err error) error {
	if i >= listed {
		return err
	}
	return list.item(i).wrap(err)
}
