package selector

import (
	"strconv"
	"strings"

	"github.com/skeinmq/skein/codec"
)

// maxNumeral is the longest string that is tried as a number, so that a property of many
// megabytes is not parsed.
const maxNumeral = 64

// A converted wraps an expression that stands where a number or a condition is wanted. If
// the expression yields a string, such as "5" or "true", the converted yields the number or
// the truth value that the string spells.
type converted struct{ of expr }

func (c converted) eval(m *codec.Message) value {
	v := c.of.eval(m)
	if v.kind != kindString || len(v.text) > maxNumeral {
		return v
	}
	if truth := strings.EqualFold(v.text, "true"); truth || strings.EqualFold(v.text, "false") {
		return boolean(truth)
	}
	if !strings.Contains(v.text, ".") {
		if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return long(n)
		}
	}
	if f, err := strconv.ParseFloat(v.text, 64); err == nil {
		return approximate(kindDouble, f)
	}
	return v
}

func (c class) isTyped() bool { return c == classNumber || c == classCondition }
