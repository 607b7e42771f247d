//go:build api

package released

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/weir/weir"

// The baseline is text, a line for each thing that a program can rely on, as in
// Go's own api directory. The compiler's export data, which apidiff keeps, would
// tie it to a version of Go and take in the internal types behind aliases.
func TestBaselineOfTheGoAPI(t *testing.T) {
	list := exec.Command("go", "list", "-export", "-f", "{{if .GoFiles}}{{.Name}} {{.ImportPath}} {{.Export}}{{end}}", module+"/...")
	list.Stderr = os.Stderr
	listed, err := list.Output()
	check(t, err)
	var features []string
	for line := range strings.Lines(string(listed)) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if len(fields) < 3 || fields[0] == "main" || isInternal(fields[1]) {
			continue
		}
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(fields[2]) }).Import(fields[1])
		check(t, err)
		d := describer{t: t, pkg: pkg}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				d.object(pkg.Scope().Lookup(name))
			}
		}
		features = append(features, d.features...)
	}
	holdToBaseline(t, "api.txt", features)
}

func isInternal(path string) bool {
	return strings.Contains(path, "/internal/") || strings.Contains(path, "/benchmarks/")
}

func shortPath(pkg *types.Package) string { return strings.Replace(pkg.Path(), module, "weir", 1) }

// A describer leaves out the names of parameters, which no caller depends on.
type describer struct {
	t        *testing.T
	pkg      *types.Package
	features []string
}

func (d *describer) add(format string, args ...any) {
	d.features = append(d.features, shortPath(d.pkg)+": "+fmt.Sprintf(format, args...))
}

func (d *describer) object(object types.Object) {
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		d.add("const %s %s = %s", name, d.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		d.add("var %s %s", name, d.spell(object.Type()))
	case *types.Func:
		d.add("func %s%s", name, d.signature(object.Signature()))
	case *types.TypeName:
		if alias, ok := object.Type().(*types.Alias); ok {
			d.alias(name, alias)
		} else {
			d.named(name, object.Type().(*types.Named))
		}
	}
}

func (d *describer) alias(name string, alias *types.Alias) {
	target, ok := types.Unalias(alias).(*types.Named)
	if ok && types.IsInterface(target) && target.Obj().Pkg() != nil && isInternal(target.Obj().Pkg().Path()) {
		d.add("type %s is an opaque interface", name)
	} else {
		d.add("type %s%s = %s", name, d.typeParams(alias.TypeParams()), d.spell(alias.Rhs()))
	}
}

func (d *describer) named(name string, named *types.Named) {
	declaration := "type " + name + d.typeParams(named.TypeParams())
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		d.add("%s struct", declaration)
		if types.Comparable(named) {
			d.add("type %s is comparable", name)
		}
		for i := range underlying.NumFields() {
			if field := underlying.Field(i); field.Exported() {
				d.add("field %s.%s %s", name, field.Name(), strings.TrimSpace(d.spell(field.Type())+" "+underlying.Tag(i)))
			} else if field.Embedded() {
				d.t.Errorf("%s.%s embeds %s, whose promoted fields the baseline would miss", d.pkg.Path(), name, field.Name())
			}
		}
	case *types.Interface:
		// A further method breaks the types that implement it, if others can.
		if slices.ContainsFunc(slices.Collect(underlying.Methods()), func(m *types.Func) bool { return !m.Exported() }) {
			d.add("%s sealed interface", declaration)
		} else if underlying.IsMethodSet() {
			d.add("%s interface { %s }", declaration, join(underlying.Methods(), (*types.Func).Name))
		} else {
			d.add("%s %s", declaration, d.spell(underlying))
		}
	default:
		d.add("%s %s", declaration, d.spell(underlying))
	}
	for receiver, methods := range map[string]*types.MethodSet{name: types.NewMethodSet(named), "(*" + name + ")": types.NewMethodSet(types.NewPointer(named))} {
		for method := range methods.Methods() {
			if method.Obj().Exported() {
				d.add("method %s.%s%s", receiver, method.Obj().Name(), d.signature(method.Type().(*types.Signature)))
			}
		}
	}
}

func (d *describer) signature(s *types.Signature) string {
	params := join(s.Params().Variables(), func(v *types.Var) string {
		if s.Variadic() && v == s.Params().At(s.Params().Len()-1) {
			return "..." + d.spell(v.Type().(*types.Slice).Elem())
		}
		return d.spell(v.Type())
	})
	results := join(s.Results().Variables(), func(v *types.Var) string { return d.spell(v.Type()) })
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(d.typeParams(s.TypeParams()) + "(" + params + ") " + results)
}

func (d *describer) typeParams(params *types.TypeParamList) string {
	if params.Len() == 0 {
		return ""
	}
	return "[" + join(params.TypeParams(), func(p *types.TypeParam) string { return d.spell(p) + " " + d.spell(p.Constraint()) }) + "]"
}

func (d *describer) spell(typ types.Type) string {
	switch typ := typ.(type) {
	case *types.TypeParam:
		return fmt.Sprint("$", typ.Index())
	case *types.Signature:
		return "func" + d.signature(typ)
	case *types.Pointer:
		return "*" + d.spell(typ.Elem())
	case *types.Slice:
		return "[]" + d.spell(typ.Elem())
	case *types.Map:
		return "map[" + d.spell(typ.Key()) + "]" + d.spell(typ.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[typ.Dir()] + d.spell(typ.Elem())
	case *types.Named:
		return d.reference(typ.Obj(), typ.TypeArgs())
	case *types.Alias:
		return d.reference(typ.Obj(), typ.TypeArgs())
	}
	return types.TypeString(typ, shortPath)
}

func (d *describer) reference(object *types.TypeName, args *types.TypeList) string {
	name, pkg := object.Name(), object.Pkg()
	if pkg != nil && (isInternal(pkg.Path()) || !object.Exported()) {
		d.t.Errorf("the API of %s shows %s.%s, which its users cannot name", d.pkg.Path(), pkg.Path(), name)
	}
	if pkg != nil && pkg != d.pkg {
		name = shortPath(pkg) + "." + name
	}
	if args.Len() > 0 {
		name += "[" + join(args.Types(), d.spell) + "]"
	}
	return name
}

func join[T any](items iter.Seq[T], spell func(T) string) string {
	var parts []string
	for item := range items {
		parts = append(parts, spell(item))
	}
	return strings.Join(parts, ", ")
}
