package codec

const (
	// maxDepth limits arrays and maps inside each other; the envelope's own
	// array is level 1.
	maxDepth = 128
	// maxValues limits all values, with map keys and the envelope itself.
	maxValues = 10_000_000

	bodyLevel   = 2
	headerLevel = 3 // of a value in the header
)

// validate checks and passes over one value, at the given level.
func (r *reader) validate(level int, extensions bool) error {
	typ, n, err := r.head()
	if err != nil {
		return err
	}
	return r.validateRest(typ, n, level, extensions)
}

// validateRest is validate for a value whose head has been read.
func (r *reader) validateRest(typ Type, n uint64, level int, extensions bool) error {
	switch typ {
	case TypeString:
		if !validUTF8(r.take(n)) {
			return errUTF8
		}
	case TypeBytes:
		r.take(n)
	case typeExtension:
		if !extensions {
			return invalid("only an object body may hold an extension value")
		}
		if t := r.token(typ, n); t.isTime() {
			_, err := t.time()
			return err
		}
	case TypeArray:
		if err := r.enter(n, level); err != nil {
			return err
		}
		for range n {
			if err := r.validate(level+1, extensions); err != nil {
				return err
			}
		}
	case TypeMap:
		return r.validateMap(n, level, extensions, false)
	}
	return nil
}

func (r *reader) validateMap(entries uint64, level int, extensions, stringKeys bool) error {
	if err := r.enter(2*entries, level); err != nil {
		return err
	}
	var seen keySet
	seen.expect(int(entries))
	for left := entries; ; left-- {
		left -= r.validateShortEntries(&seen, left)
		if left == 0 {
			return nil
		}
		if err := r.validateKey(&seen, extensions, stringKeys); err != nil {
			return err
		}
		if err := r.validate(level+1, extensions); err != nil {
			return err
		}
	}
}

func (r *reader) validateKey(seen *keySet, extensions, stringKeys bool) error {
	start := r.pos
	key, err := r.next()
	switch {
	case err != nil:
		return err
	case key.typ == TypeArray || key.typ == TypeMap, stringKeys && key.typ != TypeString:
		return badKey(key)
	case !seen.add(r.data, start, key):
		return repeated(key)
	}
	r.pos = start
	return r.validate(0, extensions) // only arrays and maps have a level
}

// enter counts the values of an array or a map against the limits. Every value takes at
// least a byte, so the sum of all the lengths so far must fit in the input. Because of this
// check, callers can safely allocate by a length.
func (r *reader) enter(children uint64, level int) error {
	total := uint64(r.nested) + children
	switch {
	case level > maxDepth:
		return errDepth
	case total > uint64(len(r.data)):
		return errTruncated
	case total >= maxValues: // the outermost value makes one more
		return errValues
	}
	r.nested = int(total)
	return nil
}

func (r *reader) end() error {
	if extra := len(r.data) - r.pos; extra > 0 {
		return invalid("%d trailing bytes", extra)
	}
	return nil
}

func repeated(key token) error { return invalid("repeated key: %s", key) }

func badKey(key token) error { return invalid("%s cannot be a key of this map: use a string", key) }
