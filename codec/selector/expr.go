package selector

import "github.com/skeinmq/skein/codec"

// An expr is a node of a compiled selector. A chain of operators is one node,
// so that evaluation recurses only as deeply as the selector nests.
type expr interface {
	eval(*codec.Message) value
}

type literal value

func (l literal) eval(*codec.Message) value { return value(l) }

// A junction is a chain of ORs or of ANDs.
type junction struct {
	decisive bool // the truth value that decides the chain: true for OR, false for AND
	terms    []expr
}

func (j *junction) eval(m *codec.Message) value {
	result := boolean(!j.decisive)
	for _, term := range j.terms {
		switch v := term.eval(m); {
		case v.is(j.decisive):
			return v
		case v.kind != kindBool:
			result = null
		}
	}
	return result
}

type not struct{ of expr }

func (n not) eval(m *codec.Message) value {
	if v := n.of.eval(m); v.kind == kindBool {
		return boolean(v.is(false))
	}
	return null
}

type comparison struct {
	left, right expr
	relation    relation
}

func (c *comparison) eval(m *codec.Message) value {
	return compare(c.left.eval(m), c.relation, c.right.eval(m))
}

// JMS defines NOT BETWEEN as "below OR above", which is not the negation of
// BETWEEN when the subject is NaN or no number.
type between struct {
	subject, low, high expr
	outside            bool
}

func (b *between) eval(m *codec.Message) value {
	toLow, toHigh := greater|equal, less|equal
	if b.outside {
		toLow, toHigh = less, greater
	}
	v := b.subject.eval(m)
	low, high := compare(v, toLow, b.low.eval(m)), compare(v, toHigh, b.high.eval(m))
	if low.is(b.outside) || low.kind == kindNull && !high.is(b.outside) {
		return low
	}
	return high
}

// A stringTest is an IN or a LIKE.
type stringTest struct {
	subject expr
	accepts func(string) bool
}

func (t *stringTest) eval(m *codec.Message) value {
	v := t.subject.eval(m)
	if v.kind == kindNull {
		return null
	}
	return boolean(v.kind == kindString && t.accepts(v.text))
}

type isNull struct{ of expr }

func (n isNull) eval(m *codec.Message) value { return boolean(n.of.eval(m).kind == kindNull) }

// An arithmetic is a chain of operators of one precedence, applied in order.
type arithmetic struct {
	first expr
	steps []step
}

type step struct {
	op    byte
	right expr
}

func (a *arithmetic) eval(m *codec.Message) value {
	v := a.first.eval(m)
	for _, s := range a.steps {
		v = calculate(v, s.op, s.right.eval(m))
	}
	return v
}

type signed struct {
	of       expr
	negative bool
}

func (s signed) eval(m *codec.Message) value {
	switch v := s.of.eval(m); {
	case s.negative:
		return v.negated()
	case v.isNumber():
		return v
	}
	return null
}
