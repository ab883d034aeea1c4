package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/internal/quantity"
	"github.com/skeinmq/skein/jms"
)

// A filePath is an absolute path. A path that is written as relative is resolved against
// the directory of the configuration file.
type filePath string

func (p *filePath) resolve(dir, text string) error {
	switch {
	case strings.ContainsFunc(text, unicode.IsControl): // as in "C:\temp\new"
		return fmt.Errorf("%.80q holds a control character: put a path with backslashes between single quotes", text)
	case strings.HasPrefix(text, "~"):
		return errors.New("only a shell expands ~: write the whole path")
	case !filepath.IsAbs(text):
		text = filepath.Join(dir, text)
	}
	*p = filePath(text)
	return nil
}

// An exactText keeps its outer spaces.
type exactText string

// A name is the name of a resource, or a logical name, in the form that nodes compare.
type name string

func (n *name) UnmarshalText(text []byte) error {
	if inner, err := jms.ParseDestination(string(text)); err == nil {
		return fmt.Errorf("write the bare name %q, without its kind", inner.Name())
	}
	d, err := jms.ParseDestination(string(jms.Queue(string(text))))
	if err != nil {
		return errors.New("a name has 1 to 255 bytes of printable UTF-8")
	}
	if err := lint.ForeignName(d.Name()); err != nil {
		return err
	}
	*n = name(d.Name())
	return nil
}

// cleanName returns a name in the form that nodes compare. It leaves a bad one
// for the node to refuse.
func cleanName(text string) string {
	n := name(text)
	_ = n.UnmarshalText([]byte(text))
	return string(n)
}

type destination jms.Destination

func (d *destination) UnmarshalText(text []byte) error {
	clean, err := jms.ParseDestination(string(text))
	*d = destination(clean)
	return err
}

// keyword sets *to to the choice that text spells, in any letter case.
func keyword[T ~string](to *T, text []byte, choices ...string) error {
	word := strings.ToLower(string(text))
	if !slices.Contains(choices, word) {
		return fmt.Errorf("%.80q is not one of %s", text, strings.Join(choices, ", "))
	}
	*to = T(word)
	return nil
}

// Numbers are spelled as they are in the command's flags.
type (
	count          = quantity.Count
	countLimit     = quantity.CountLimit
	countOrNone    = quantity.CountOrNone
	durationLimit  = quantity.DurationLimit
	maxPriority    = quantity.MaxPriority
	sizeLimit      = quantity.SizeLimit
	duration       = quantity.Duration
	durationOrNone = quantity.DurationOrNone
	factor         = quantity.Factor
	size           = quantity.Size
)

func texts[T ~string](values []T) (out []string) {
	for _, v := range values {
		out = append(out, string(v))
	}
	return out
}
