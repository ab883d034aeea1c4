package promise

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// A description lists the facts about one package that programs may rely on. A compatible
// change must only add facts, so the description leaves out such things as parameters' names.
type description struct {
	pkg   *types.Package
	facts []string
}

func describe(pkg *types.Package) []string {
	d := description{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			d.object(object)
		}
	}
	return d.facts
}

func (d *description) add(format string, args ...any) {
	d.facts = append(d.facts, strings.TrimPrefix(d.pkg.Path(), module)+": "+fmt.Sprintf(format, args...))
}

func (d *description) object(object types.Object) {
	switch name := object.Name(); object := object.(type) {
	case *types.Const:
		d.add("const %s %s = %s", name, d.text(object.Type()), object.Val().ExactString())
	case *types.Var:
		d.add("var %s %s", name, d.text(object.Type()))
	case *types.Func:
		d.add("func %s%s", name, d.signature(object.Signature()))
	case *types.TypeName:
		d.named(name, object.Type())
	}
}

func (d *description) named(name string, t types.Type) {
	switch under := t.Underlying().(type) {
	case *types.Struct:
		d.add("type %s struct", name)
		d.fields(name, under)
		if types.Comparable(t) {
			d.add("type %s is comparable", name)
		}
	case *types.Interface:
		if slices.ContainsFunc(slices.Collect(under.Methods()), func(m *types.Func) bool { return !m.Exported() }) {
			d.add("type %s interface", name) // only Skein implements it, so it may grow
			d.implementers(name, under)
		} else {
			d.add("type %s interface of %d methods", name, under.NumMethods())
		}
	default:
		d.add("type %s %s", name, d.text(under))
	}
	d.methods(name, t)
	d.methods("*"+name, types.NewPointer(t))
}

func (d *description) implementers(name string, sealed *types.Interface) {
	for _, other := range d.pkg.Scope().Names() {
		if object, ok := d.pkg.Scope().Lookup(other).(*types.TypeName); ok && object.Exported() && other != name {
			for _, t := range []types.Type{object.Type(), types.NewPointer(object.Type())} {
				if types.Implements(t, sealed) {
					d.add("type %s is a %s", d.text(t), name)
				}
			}
		}
	}
}

func (d *description) fields(owner string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if field.Exported() {
			d.add("type %s field %s", owner, strings.TrimSpace(field.Name()+" "+d.text(field.Type())+" "+s.Tag(i)))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			d.fields(owner, inner)
		}
	}
}

func (d *description) methods(receiver string, t types.Type) {
	for method := range types.NewMethodSet(t).Methods() {
		if f := method.Obj().(*types.Func); f.Exported() {
			d.add("method (%s) %s%s", receiver, f.Name(), d.signature(f.Signature()))
		}
	}
}

func (d *description) signature(s *types.Signature) (text string) {
	for param := range s.TypeParams().TypeParams() {
		text += fmt.Sprintf("[%s %s]", param.Obj().Name(), d.text(param.Constraint()))
	}
	return text + strings.TrimPrefix(d.text(s), "func")
}

// unnamed returns a function type without the names of its parameters and results. It
// returns any other type as it is.
func unnamed(t types.Type) types.Type {
	s, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	tuple := func(list *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range list.Variables() {
			vars = append(vars, types.NewParam(0, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, tuple(s.Params()), tuple(s.Results()), s.Variadic())
}

func (d *description) text(t types.Type) string { return types.TypeString(unnamed(t), d.qualify) }

func (d *description) qualify(other *types.Package) string {
	if other == d.pkg {
		return ""
	}
	return strings.TrimPrefix(other.Path(), module)
}
