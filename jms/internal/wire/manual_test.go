package wire

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// A row is a row of a table in the manual.
type row struct {
	// section is the anchor of its heading, and table is the title of its first column.
	section, table string
	cells          []string
}

// manualRows returns the rows of the tables in both pages on the protocol.
func manualRows(t *testing.T) (rows []row) {
	for _, page := range []string{"protocol.md", "node-protocol.md"} {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", page))
		require.NoError(t, err)
		var section, table string
		for line := range strings.Lines(string(text)) {
			switch cells := strings.Split(line, "|"); {
			case strings.HasPrefix(line, "#"):
				section = strings.ToLower(strings.Join(strings.Fields(line)[1:], "-"))
			case !strings.HasPrefix(line, "|"):
				table = ""
			case table == "":
				table = strings.TrimSpace(cells[1])
			case !strings.HasPrefix(line, "|---"):
				rows = append(rows, row{section, table, cells[1:]})
			}
		}
	}
	return rows
}

func firstGroups(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func quoted(cell string) []string { return firstGroups("`(.*?)`", cell) }

// documentedShapes returns the type of each field, by section. Those of an Op are in "fields".
func documentedShapes(t *testing.T) map[string]map[string]string {
	shapes := map[string]map[string]string{}
	for _, r := range manualRows(t) {
		if r.table != "Field" {
			continue
		}
		if shapes[r.section] == nil {
			shapes[r.section] = map[string]string{}
		}
		for _, field := range quoted(r.cells[0]) {
			assert.NotContains(t, shapes[r.section], field, "it is in %s twice", r.section)
			shapes[r.section][field] = strings.TrimSpace(r.cells[1])
		}
	}
	return shapes
}

// typeName returns what the manual calls a type, with "shape" in place of a link.
func typeName(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[Millis]():
		return "ms"
	case t == reflect.TypeFor[[]byte]():
		return "bytes"
	case kind == reflect.Pointer:
		return typeName(t.Elem())
	case kind == reflect.Slice:
		return "array of " + typeName(t.Elem())
	case kind == reflect.Struct:
		return "shape"
	case kind == reflect.Interface:
		return "any"
	default:
		return strings.TrimSuffix(kind.String(), "64")
	}
}

func TestTheManualGivesEveryFieldItsTypeAndInventsNone(t *testing.T) {
	shapes, reached := documentedShapes(t), map[string]bool{}
	link := regexp.MustCompile(`\[.*\]\(.*#(.*)\)`)
	var compare func(section string, shape reflect.Type)
	compare = func(section string, shape reflect.Type) {
		for shape.Kind() != reflect.Struct {
			shape = shape.Elem()
		}
		reached[section] = true
		invented := maps.Clone(shapes[section])
		for field := range shape.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("msgpack"), ",")
			if key == "-" || !field.IsExported() {
				continue
			}
			documented := shapes[section][key]
			delete(invented, key)
			agrees := assert.Equal(t, typeName(field.Type), link.ReplaceAllString(documented, "shape"), "%s in %s", key, section)
			if target := link.FindStringSubmatch(documented); agrees && target != nil {
				compare(target[1], field.Type)
			}
		}
		assert.Empty(t, invented, "%s has no such fields", shape)
	}
	compare("fields", reflect.TypeFor[Op]())
	assert.ElementsMatch(t, slices.Collect(maps.Keys(shapes)), slices.Collect(maps.Keys(reached)), "no field has one of these shapes")
}

func TestTheManualHasEveryOperationCodeAndFeatureAndNoOther(t *testing.T) {
	var source []byte
	for _, file := range []string{"op.go", "error.go", "feature.go"} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		source = append(source, text...)
	}
	documented, fields := map[string][]string{}, documentedShapes(t)["fields"]
	for _, r := range manualRows(t) {
		documented[r.table] = append(documented[r.table], quoted(r.cells[0])...)
		if r.table == "Operation" {
			assert.Subset(t, slices.Collect(maps.Keys(fields)), quoted(r.cells[1]), r.cells[0])
		}
	}
	for table, goType := range map[string]string{"Operation": "Kind", "Code": "Code", "Feature": "Feature"} {
		slices.Sort(documented[table])
		assert.ElementsMatch(t, firstGroups(goType+` += "(.*)"`, string(source)), slices.Compact(documented[table]), table)
	}
}
