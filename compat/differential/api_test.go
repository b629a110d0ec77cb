package differential

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	libpqoid "github.com/lib/pq/oid"
	libpqerror "github.com/lib/pq/pqerror"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pqwire/pqwire/pq/oid"
	"github.com/pqwire/pqwire/pq/pqerror"
)

const (
	theirPath = "github.com/lib/pq"
	ourPath   = "github.com/pqwire/pqwire/pq"
)

func goList(t *testing.T, dir string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(out))
}

// spell writes a type without the names of parameters, and without aliases.
func spell(t types.Type) string {
	t = types.Unalias(t)
	if f, ok := t.(*types.Signature); ok {
		text := "func"
		for _, list := range []*types.Tuple{f.Params(), f.Results()} {
			text += "("
			for v := range list.Variables() {
				text += spell(v.Type()) + ","
			}
			text += ")"
		}
		if f.Variadic() {
			text += "..."
		}
		return text
	}
	return types.TypeString(t, (*types.Package).Name)
}

// exportedAPI describes every exported name, field and method of a package.
func exportedAPI(t *testing.T, dir, path string) map[string]string {
	pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(goList(t, dir, "-export", "-f", "{{.Export}}", path))
	}).Import(path)
	require.NoError(t, err)
	api := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			api[name] = "const " + spell(object.Type()) + " = " + object.Val().ExactString()
		case *types.Var:
			api[name] = "var " + spell(object.Type())
		case *types.Func:
			api[name] = spell(object.Type())
		case *types.TypeName:
			api[name] = spell(object.Type())
			switch under := object.Type().Underlying().(type) {
			case *types.Struct:
				for field := range under.Fields() {
					api[name+"."+field.Name()] = spell(field.Type())
				}
			case *types.Interface:
				api[name] += strings.Repeat(" method", under.NumMethods())
			default:
				api[name] += " " + spell(under)
			}
			for prefix, receiver := range map[string]types.Type{"": object.Type(), "*": types.NewPointer(object.Type())} {
				for method := range types.NewMethodSet(receiver).Methods() {
					api[prefix+name+"."+method.Obj().Name()] = spell(method.Type())
				}
			}
		}
	}
	exported := regexp.MustCompile(`^\*?[A-Z]\w*(\.[A-Z]\w*)?$`)
	for name := range api {
		if !exported.MatchString(name) {
			delete(api, name)
		}
	}
	return api
}

func TestNoSymbolOfLibPQIsMissing(t *testing.T) {
	for _, sub := range []string{"", "/oid", "/pqerror", "/hstore"} {
		want := exportedAPI(t, ".", theirPath+sub)
		require.NotEmpty(t, want)
		direct, shim := exportedAPI(t, ".", ourPath+sub), exportedAPI(t, "../../pq/shim", ourPath+"/shim"+sub)
		for name, shape := range want {
			assert.Equal(t, shape, direct[name], "pq%s: %s", sub, name)
		}
		assert.Equal(t, direct, shim, "the shim is stale: run go generate ./pq")
		t.Logf("pq%s: %d names, fields and methods", sub, len(want))
	}
}

func TestCodesAndTypeNamesMatchLibPQ(t *testing.T) {
	for id, name := range libpqoid.TypeName {
		if id != libpqoid.T_smgr { // the server has reused its OID
			assert.Equal(t, name, oid.TypeName[oid.Oid(id)])
		}
	}
	// Variables have no value in export data, so the manuals are compared.
	declaration := regexp.MustCompile(`(\w+) += (Code|Class)\("(\w+)"\)`)
	declared := func(path string) map[string]string {
		manual, err := exec.CommandContext(t.Context(), "go", "doc", "-all", path+"/pqerror").Output()
		require.NoError(t, err)
		values := map[string]string{}
		for _, m := range declaration.FindAllStringSubmatch(string(manual), -1) {
			values[m[1]] = m[3]
		}
		return values
	}
	theirs, ours := declared(theirPath), declared(ourPath)
	require.Greater(t, len(theirs), 250)
	for name, code := range theirs {
		assert.Equal(t, code, ours[name], name)
		if want := libpqerror.Code(code).Name(); want != "" {
			assert.Equal(t, want, pqerror.Code(code).Name())
		}
	}
}

// That is what makes Go initialise lib/pq first in every program, so that it
// does not find "postgres" taken and panic.
func TestPQNeedsEveryStandardPackageThatLibPQNeeds(t *testing.T) {
	standard := func(path string) []string {
		return strings.Fields(goList(t, ".", "-deps", "-f", "{{if .Standard}}{{.ImportPath}}{{end}}", path))
	}
	assert.Subset(t, standard(ourPath), standard(theirPath))
}
