package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/unicode/norm"
)

const maxFile = 1 << 20

// A File is a checked configuration file. It does not change, and is safe for
// many goroutines. The zero File is an empty one.
type File struct {
	doc          document
	textWarnings []error
	source       source
}

// A source is where a File was loaded from. It is zero for the zero File.
type source struct {
	// name is as the caller gave it, and path is absolute.
	name, path         string
	isRegular, isBlank bool
}

// document is the file's top level. To add a section, add a field here, a check method on
// the section's type and, if the section starts something, an entry in starters. Each key
// needs a class in keyClasses.
type document struct {
	place
	Node   nodeSection     `toml:"node"`
	Server securitySection `toml:"server"`
	Client securitySection `toml:"client"`
	Access []ruleSection   `toml:"access"`

	Queues           map[name]queueSection    `toml:"queues"`
	Topics           map[name]queueSection    `toml:"topics"`
	Subscriptions    []subscriptionSection    `toml:"subscriptions,empty"`
	Exchanges        map[name]exchangeSection `toml:"exchanges"`
	Bindings         []bindingSection         `toml:"bindings,empty"`
	ExchangeBindings []exchangeBindingSection `toml:"exchange_bindings,empty"`

	Names   map[name]destination   `toml:"names"`
	Sockets map[name]socketSection `toml:"sockets"`

	Stomp   *stompSection          `toml:"stomp"`
	AMQP    *amqpSection           `toml:"amqp"`
	Bridges map[name]bridgeSection `toml:"bridges"`

	Metrics   *metricsSection   `toml:"metrics"`
	Discovery *discoverySection `toml:"discovery"`
}

// Load parses and checks a file of up to 1 MiB. It reads no other file, so a file that
// names key files can be checked or applied on a machine that lacks them. Each mistake is
// an [*Error], and several are joined as by [errors.Join], in the file's order. Load allows
// only the built-in schemes: for others, use [LoadFor].
func Load(path string) (*File, error) { return LoadFor(path, Options{}) }

// LoadFor is [Load] for a file that is to be opened with o. The node's endpoints may
// also have the schemes in the Transports of o.Node.Server and o.Node.Client. It uses
// nothing else of o, and the File does not keep those transports.
func LoadFor(path string, o Options) (*File, error) { return loadFile(path, path, o) }

// reread loads f's file again. It returns f itself if the file cannot be read twice, as a
// pipe cannot.
func (f *File) reread(o Options) (*File, error) {
	if !f.source.isRegular {
		return f, nil
	}
	again, err := loadFile(f.source.name, f.source.path, o)
	if err == nil && again.source.isBlank && !f.source.isBlank {
		// To accept the empty file would remove every access rule.
		return nil, fmt.Errorf("%s is empty, as a file is while it is being written: if that is meant, put a comment in it", f.source.name)
	}
	return again, err
}

func loadFile(name, path string, o Options) (*File, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB", name)
	}
	info, err := r.Stat()
	if err != nil {
		return nil, err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f, err := parse(name, filepath.Dir(path), text, o)
	if err != nil {
		return nil, err
	}
	f.source = source{name: name, path: path, isRegular: info.Mode().IsRegular(), isBlank: len(bytes.TrimSpace(text)) == 0}
	return f, nil
}

func parse(file, dir string, text []byte, o Options) (*File, error) {
	transports, err := o.transports()
	if err != nil {
		return nil, err
	}
	if i := bytes.IndexByte(text, 0); i >= 0 {
		return nil, &Error{File: file, Line: 1 + bytes.Count(text[:i], []byte("\n")), Err: errors.New("a zero byte: save the file as UTF-8")}
	}
	text = norm.NFC.Bytes(bytes.TrimPrefix(text, []byte("\ufeff")))
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		return nil, syntaxError(file, text, err)
	}
	f, d := new(File), decoder{dir: dir, transports: transports}
	d.decode(place{file: file, spot: locate(text)}, tree, reflect.ValueOf(&f.doc).Elem())
	if err := report(d.mistakes...); err != nil {
		return nil, err
	}
	f.textWarnings = d.warnings
	if len(bytes.TrimSpace(text)) == 0 {
		f.textWarnings = append(f.textWarnings, f.doc.errorf("the file is empty, and so declares nothing"))
	}
	return f, nil
}

func (d *document) check() error {
	return errors.Join(d.checkSides(), d.checkResources(), d.checkBridges())
}
