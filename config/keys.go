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

// A keyClass says what a reload does with a change to a key.
type keyClass int

const (
	needsRestart keyClass = iota + 1
	reloads
	// isResource is for the keys that a reload declares, and compares with the store.
	isResource
)

// keyClasses has the class of each key of the file, or of the whole section that the key is
// in. The security keys are not here: see mechanismKeys and tlsKeys.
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

// values records the settings that a node runs with, by key, in a form that is only for
// comparing. For a key that names files, the value is a digest of their contents, or of
// their entries if they are a list of keys or users. A key that is not set is absent.
type values map[string]string

// values returns the values of f's keys, except its resources, with what o adds or
// overrides. cfg is the result of nodeConfig.
func (f *File) values(o *Options, cfg *jms.Config, lists map[string]identityList) values {
	v := values{}
	doc := f.doc
	doc.Node.Dir = "" // the plan supplies it below, and render would digest the store's files
	for key, field := range keyFields(reflect.TypeFor[document]()) {
		value := reflect.Indirect(reflect.ValueOf(doc).FieldByIndex(field.Index))
		if classOf(key) == isResource || !value.IsValid() {
			continue
		}
		switch value.Kind() {
		case reflect.Struct:
			for inner, field := range keyFields(value.Type()) {
				v.set(key+"."+inner, value.FieldByIndex(field.Index).Interface())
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
	for label, files := range o.KeyFiles {
		for _, path := range files.Paths {
			v[label] += digestOf(path)
		}
	}
	for key, list := range lists {
		v[key] = list.digest()
	}
	return v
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

// render returns value in a form for comparing, which ignores where the value is in the
// file, and the order of a list's items.
func render(value reflect.Value) string {
	var parts []string
	switch value.Kind() {
	case reflect.Invalid:
	case reflect.Pointer, reflect.Interface:
		return render(value.Elem())
	case reflect.Struct:
		for key, field := range keyFields(value.Type()) {
			parts = append(parts, fmt.Sprintf("%s=%q", key, render(value.FieldByIndex(field.Index))))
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

// digestOf returns a digest of a file, or of a directory and the files in it. It reads only
// regular files, since a pipe can be read only once.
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
