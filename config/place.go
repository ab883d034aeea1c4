package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A place is where a value is, or would be, in a file. Each section embeds its
// own, which the decoder fills in.
type place struct {
	file, path string
	spot       spot
}

// A spot is the line of a value, and the spots within it.
type spot struct {
	line  int
	keys  map[string]*spot
	items []*spot
}

func (p *place) setPlace(at place) { *p = at }

var bareKey = regexp.MustCompile(`^[\w-]{1,80}$`)

// key returns the place of a key in p. A key that is absent gets p's line.
func (p place) key(key string) place {
	step := key
	if !bareKey.MatchString(key) {
		step = fmt.Sprintf("%.80q", key)
	}
	return p.within(strings.TrimPrefix(p.path+"."+step, "."), p.spot.keys[key])
}

func (p place) item(i int) place {
	var s *spot
	if i < len(p.spot.items) {
		s = p.spot.items[i]
	}
	return p.within(fmt.Sprintf("%s[%d]", p.path, i+1), s)
}

func (p place) within(path string, s *spot) place {
	if s == nil {
		s = &spot{line: p.spot.line}
	}
	return place{p.file, path, *s}
}

func (p place) has(key string) bool { return p.spot.keys[key] != nil }

// wrap adds p to err. It returns err unchanged if err is nil, or if p is in no file.
func (p place) wrap(err error) error {
	if err == nil || p.file == "" {
		return err
	}
	return &Error{File: p.file, Line: p.spot.line, Key: p.path, Err: err}
}

func (p place) errorf(format string, args ...any) error { return p.wrap(fmt.Errorf(format, args...)) }

// A locator finds lines, which the TOML decoder does not keep.
type locator struct{ newlines []uint32 }

// locate returns the spots of a valid document.
func locate(text []byte) spot {
	var l locator
	for i, c := range text {
		if c == '\n' {
			l.newlines = append(l.newlines, uint32(i))
		}
	}
	root := &spot{line: 1}
	table := root
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		switch n := parser.Expression(); n.Kind {
		case unstable.KeyValue:
			l.assign(table, n)
		case unstable.Table:
			table, _ = l.descend(root, n)
		case unstable.ArrayTable:
			array, line := l.descend(root, n)
			table = &spot{line: line}
			array.items = append(array.items, table)
		}
	}
	return *root
}

func (l *locator) line(n *unstable.Node) int {
	before, _ := slices.BinarySearch(l.newlines, n.Raw.Offset)
	return before + 1
}

// descend follows n's dotted key from s, through the last table of each array.
func (l *locator) descend(s *spot, n *unstable.Node) (_ *spot, line int) {
	for parts := n.Key(); parts.Next(); {
		if len(s.items) > 0 {
			s = s.items[len(s.items)-1]
		}
		if s.keys == nil {
			s.keys = map[string]*spot{}
		}
		key := string(parts.Node().Data)
		line = l.line(parts.Node())
		if s.keys[key] == nil {
			s.keys[key] = &spot{line: line}
		}
		s = s.keys[key]
	}
	return s, line
}

func (l *locator) assign(table *spot, pair *unstable.Node) {
	s, _ := l.descend(table, pair)
	l.fill(s, pair.Value())
}

func (l *locator) fill(s *spot, value *unstable.Node) {
	for children := value.Children(); children.Next(); {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			l.assign(s, child)
		} else {
			item := &spot{line: max(s.line, l.line(child))}
			s.items = append(s.items, item)
			l.fill(item, child)
		}
	}
}
