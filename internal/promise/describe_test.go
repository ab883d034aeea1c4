package promise

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// A description is what programs may rely on in one package. A compatible change
// only adds to it, so it leaves out such things as the names of parameters.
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
		} else {
			d.add("type %s interface of %d methods", name, under.NumMethods())
		}
	default:
		d.add("type %s %s", name, d.text(under))
	}
	d.methods(name, t)
	d.methods("*"+name, types.NewPointer(t))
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
	unnamed := func(list *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range list.Variables() {
			vars = append(vars, types.NewParam(0, nil, "", v.Type()))
		}
		return types.NewTuple(vars...)
	}
	bare := types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	return text + strings.TrimPrefix(types.TypeString(bare, d.qualify), "func")
}

func (d *description) text(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		return "func" + d.signature(s)
	}
	return types.TypeString(t, d.qualify)
}

func (d *description) qualify(other *types.Package) string {
	if other == d.pkg {
		return ""
	}
	return strings.TrimPrefix(other.Path(), module)
}
