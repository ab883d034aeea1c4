package selector

// Each rule of the grammar is a method, from the loosest to the tightest:
//
//	or        = and {OR and}
//	and       = not {AND not}
//	not       = NOT not | predicate
//	predicate = sum [("=" | "<>" | "<" | "<=" | ">" | ">=") sum]
//	          | sum [NOT] BETWEEN sum AND sum
//	          | name [NOT] IN "(" string {"," string} ")"
//	          | name [NOT] LIKE string [ESCAPE string]
//	          | name IS [NOT] NULL
//	sum       = product {("+" | "-") product}
//	product   = unary {("*" | "/") unary}
//	unary     = ("+" | "-") unary | primary
//	primary   = name | string | number | TRUE | FALSE | "(" or ")"

import "unicode/utf8"

func (p *parser) or() operand  { return p.junction("OR", p.and) }
func (p *parser) and() operand { return p.junction("AND", p.not) }

func (p *parser) junction(op symbol, term func() operand) operand {
	first := term()
	if !p.at(op) {
		return first
	}
	j := &junction{decisive: op == "OR", terms: []expr{p.as(classCondition, first)}}
	for p.accept(op) {
		j.terms = append(j.terms, p.as(classCondition, term()))
	}
	return operand{j, classCondition, first.offset}
}

func (p *parser) not() operand {
	offset := p.next.offset
	if !p.accept("NOT") {
		return p.predicate()
	}
	return operand{not{p.as(classCondition, p.nested(p.not))}, classCondition, offset}
}

func (p *parser) predicate() operand {
	left := p.sum()
	if r, ok := relations[p.next.symbol]; ok {
		return operand{p.comparison(left, r), classCondition, left.offset}
	}

	var e expr
	negated := p.accept("NOT")
	switch {
	case p.accept("BETWEEN"):
		return operand{p.between(left, negated), classCondition, left.offset}
	case p.accept("IN"):
		e = &stringTest{p.subject(left), p.in()}
	case p.accept("LIKE"):
		e = &stringTest{p.subject(left), p.like()}
	case negated:
		p.missing("BETWEEN, IN or LIKE")
	case p.accept("IS"):
		e = isNull{p.subject(left)}
		negated = p.accept("NOT")
		p.expect("NULL", "NULL")
	default:
		return left
	}
	if negated {
		e = not{e}
	}
	return operand{e, classCondition, left.offset}
}

func (p *parser) comparison(left operand, r relation) expr {
	op := p.take()
	right := p.sum()
	if r&(same|different) == 0 {
		for _, o := range []operand{left, right} {
			if o.class != classNumber && o.class != className {
				p.fail(o.offset, "%q compares only numbers, and this is %s", op.source, o.class)
			}
		}
	}
	if p.converts && (r&(same|different) == 0 || left.class.isTyped() || right.class.isTyped()) {
		return &comparison{converted{left.expr}, converted{right.expr}, r}
	}
	return &comparison{left.expr, right.expr, r}
}

func (p *parser) between(left operand, outside bool) expr {
	subject, low := p.as(classNumber, left), p.as(classNumber, p.sum())
	p.expect("AND", "AND")
	return &between{subject, low, p.as(classNumber, p.sum()), outside}
}

// subject checks what stands before the IN, LIKE or IS just taken.
func (p *parser) subject(left operand) expr {
	if left.class != className {
		p.fail(left.offset, "expected a name before %s, found %s", p.previous.symbol, left.class)
	}
	return left.expr
}

// quoted takes a string, and returns its content and its offset.
func (p *parser) quoted() (string, int) {
	t, ok := p.expect(symString, "a string in single quotes")
	if !ok {
		return "", 0
	}
	return t.content(), t.offset
}

func (p *parser) in() func(string) bool {
	set := make(map[string]bool)
	longest := 0
	p.expect("(", `"("`)
	for more := true; more; more = p.accept(",") {
		s, _ := p.quoted()
		set[s], longest = true, max(longest, len(s))
	}
	p.expect(")", `"," or ")"`)
	// Checking the length first avoids hashing a property of many megabytes.
	return func(s string) bool { return len(s) <= longest && set[s] }
}

func (p *parser) like() func(string) bool {
	source, offset := p.quoted()
	escape := noEscape
	if p.accept("ESCAPE") {
		s, offset := p.quoted()
		if utf8.RuneCountInString(s) != 1 {
			p.fail(offset, "ESCAPE takes one character, not %s", quote(s))
		}
		escape, _ = utf8.DecodeRuneInString(s)
	}
	pattern, err := compileLike(source, escape)
	if err != nil {
		p.fail(offset, "%v", err)
	}
	return pattern.match
}

func (p *parser) sum() operand     { return p.arithmetic("+", "-", p.product) }
func (p *parser) product() operand { return p.arithmetic("*", "/", p.unary) }

func (p *parser) arithmetic(op, inverse symbol, term func() operand) operand {
	first := term()
	if !p.at(op, inverse) {
		return first
	}
	a := &arithmetic{first: p.as(classNumber, first)}
	for p.at(op, inverse) {
		operator := p.take().source[0]
		a.steps = append(a.steps, step{operator, p.as(classNumber, term())})
	}
	return operand{a, classNumber, first.offset}
}

func (p *parser) unary() operand {
	if !p.at("+", "-") {
		return p.primary()
	}
	sign := p.take()
	negative := sign.symbol == "-"
	if p.at(symNumber) {
		return operand{p.number(negative), classNumber, sign.offset}
	}
	return operand{signed{p.as(classNumber, p.nested(p.unary)), negative}, classNumber, sign.offset}
}

func (p *parser) primary() operand {
	offset := p.next.offset
	switch p.next.symbol {
	case symName:
		return operand{resolve(p.take().content()), className, offset}
	case symString:
		return operand{literal(str(p.take().content())), classString, offset}
	case symNumber:
		return operand{p.number(false), classNumber, offset}
	case "TRUE", "FALSE":
		return operand{literal(boolean(p.take().symbol == "TRUE")), classCondition, offset}
	case "(":
		p.take()
		inner := p.nested(p.or)
		p.expect(")", `")"`)
		return operand{inner.expr, inner.class, offset}
	case "NULL":
		p.fail(offset, "NULL is not a value: write IS NULL or IS NOT NULL after a name")
	default:
		p.missing("a value")
	}
	return operand{}
}
