package config

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms"
)

// A keyClass says how a running node takes a change to a key.
type keyClass int

const (
	needsRestart keyClass = iota + 1
	reloads
	// isResource is for the keys that a reload declares, and compares with the store.
	isResource
)

// keyClasses has each key of the file, or the list or table of names that the key is in.
// Those of a section's security follow.
var keyClasses = map[string]keyClass{
	"node.peers": reloads, "node.gateways": reloads, "access": reloads, "bridges": reloads,

	"queues": isResource, "topics": isResource, "subscriptions": isResource,
	"exchanges": isResource, "bindings": isResource, "exchange_bindings": isResource,

	"node.dir": needsRestart, "node.bind": needsRestart, "node.insecure": needsRestart, "node.set_user_id": needsRestart,
	"node.outbox_messages": needsRestart, "node.outbox_bytes": needsRestart, "node.replica": needsRestart, "node.replicas": needsRestart,
	"server.origins": needsRestart, "client.origins": needsRestart, "names": needsRestart, "sockets": needsRestart,
	"stomp.bind": needsRestart, "stomp.origins": needsRestart, "stomp.insecure": needsRestart,
	"stomp.max_frame_size": needsRestart, "stomp.max_connections": needsRestart,
	"amqp.bind": needsRestart, "amqp.insecure": needsRestart, "amqp.max_message_size": needsRestart, "amqp.max_connections": needsRestart,
	"metrics": needsRestart, "discovery": needsRestart,
}

// The keys of [server], [client], [stomp] and [amqp] that reload, unless they change the mechanism.
var (
	mechanismKeys = []string{
		"curve_secret_file", "curve_server", "curve_server_file", "curve_allow", "curve_allow_any",
		"plain_users_file", "plain_user", "plain_password_file",
	}
	tlsKeys = []string{"tls_cert", "tls_key", "tls_ca"}
)

// classOf returns the class of a key such as "node.dir", or zero if it has none.
func classOf(key string) keyClass {
	section, rest, _ := strings.Cut(key, ".")
	isSecurity := slices.Contains(mechanismKeys, rest) || slices.Contains(tlsKeys, rest)
	switch {
	case keyClasses[section] != 0:
		return keyClasses[section]
	case isSecurity && slices.Contains([]string{"server", "client", "stomp", "amqp"}, section):
		return reloads
	}
	return keyClasses[key]
}

// values are what a node runs with, by key, in a form that is only for comparing. The value of
// a key that names files covers what those hold, and that of a list only its entries. A key that is not set is absent.
type values map[string]string

// values returns those of f, but for its resources, with what o adds or overrides. Cfg is the
// result of nodeConfig.
func (f *File) values(o *Options, cfg *jms.Config, rosters map[string]roster) values {
	v := values{}
	doc := f.doc
	doc.Node.Dir = "" // the plan has it, and the store is not to be read for a digest
	for field, value := range reflect.ValueOf(doc).Fields() {
		key := keyOf(field)
		value = reflect.Indirect(value)
		if key == "" || classOf(key) == isResource || !value.IsValid() {
			continue
		}
		switch value.Kind() {
		case reflect.Struct:
			for field, value := range value.Fields() {
				if inner := keyOf(field); inner != "" {
					v.set(key+"."+inner, value.Interface())
				}
			}
		case reflect.Map:
			for n, value := range value.Seq2() {
				v.set(key+"."+n.String(), value.Interface())
			}
		default:
			v.set(key, value.Interface())
		}
	}
	if f.doc.Discovery != nil { // an empty section switches it on
		v["discovery"] = "on"
	}
	plan := f.Plan(*o)
	for key, value := range map[string]any{
		"node.dir": plan.Dir, "node.bind": plan.Bind, "node.replica": plan.Replica, "node.replicas": plan.Replicas,
		"node.insecure": cfg.Insecure, "node.set_user_id": cfg.SetUserID, "node.gateways": cfg.Gateways,
		"node.outbox_messages": cfg.OutboxMessages, "node.outbox_bytes": cfg.OutboxBytes, "stomp.bind": plan.Stomp, "amqp.bind": plan.AMQP,
	} {
		v.set(key, value)
	}
	if o.Metrics != "" {
		v.set("metrics.bind", o.Metrics)
	}
	for label, paths := range o.KeyFiles {
		for _, path := range paths {
			v[label] += digestOf(path)
		}
	}
	for key, list := range rosters {
		v[key] = list.digest()
	}
	return v
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
	return key
}

func (v values) set(key string, value any) {
	v[key] = render(reflect.ValueOf(value))
	if v[key] == "" {
		delete(v, key)
	}
}

// differences returns the keys whose values differ in other, in order.
func (v values) differences(other values) []string {
	all := maps.Clone(v)
	maps.Copy(all, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return v[key] == other[key] })
}

// render leaves out where a value is in the file, and the order of a list's items.
func render(value reflect.Value) string {
	var parts []string
	switch value.Kind() {
	case reflect.Invalid:
	case reflect.Pointer, reflect.Interface:
		return render(value.Elem())
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if key := keyOf(field); key != "" {
				parts = append(parts, fmt.Sprintf("%s=%q", key, render(inner)))
			}
		}
	case reflect.Map:
		for key, inner := range value.Seq2() {
			parts = append(parts, fmt.Sprintf("%q=%q", key, render(inner)))
		}
	case reflect.Slice:
		for _, item := range value.Seq2() {
			parts = append(parts, fmt.Sprintf("%q", render(item)))
		}
	default:
		if path, isPath := reflect.TypeAssert[filePath](value); isPath && path != "" {
			return digestOf(string(path))
		}
		if !value.IsZero() {
			return fmt.Sprint(value)
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

// digestOf stands for a file, or for a directory and the files in it. It reads only regular
// files, since a pipe can be read but once.
func digestOf(path string) string {
	paths := []string{path}
	entries, _ := os.ReadDir(path) // it may be a file
	for _, entry := range entries {
		paths = append(paths, filepath.Join(path, entry.Name()))
	}
	digest := sha256.New()
	for _, path := range paths {
		fmt.Fprintf(digest, "%q", path)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if file, err := os.Open(path); err == nil { // whoever needs the file reports an error
				_, _ = io.Copy(digest, file)
				_ = file.Close()
			}
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}
