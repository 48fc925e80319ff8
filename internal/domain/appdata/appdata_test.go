package appdata

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

func parse(t testing.TB, format string, args ...any) *structpb.Value {
	t.Helper()
	value, err := Parse(fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatalf("%.100s: %v", format, err)
	}
	return value
}

// wantError checks that err contains want, or is nil if want is empty.
func wantError(t testing.TB, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%.100s gives %v, want %q", what, err, want)
	}
}

func repeated(part string, count int) string {
	return strings.Join(slices.Repeat([]string{part}, count), ",")
}

func TestCheck(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	for text, want := range map[string]string{
		nested(32): "", nested(33): "levels of nesting in a data value: 33",
		`"` + strings.Repeat("<", 64<<10-2) + `"`: "", `"` + strings.Repeat("x", 64<<10-1) + `"`: "bytes in a data value: 65537",
	} {
		wantError(t, text, Check(parse(t, "%s", text)), want)
	}
	unknown := structpb.NewBoolValue(true)
	unknown.ProtoReflect().SetUnknown([]byte{0x78, 1})
	for want, part := range map[string]*structpb.Value{
		"finite": structpb.NewNumberValue(math.NaN()), "not set": {}, "protobuf field": unknown,
		"NULL_VALUE": {Kind: &structpb.Value_NullValue{NullValue: 5}},
	} {
		wantError(t, want, Check(structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{"a": part}})), want)
	}
}

func TestANumberIsKeptOrRefused(t *testing.T) {
	for _, kept := range []string{"9007199254740992", "-9007199254740994", "9223372036854776000", "1.7976931348623157e+308", "1e+21", "0.1"} {
		if got := Text(parse(t, "%s", kept)); got != kept {
			t.Errorf("%s comes back as %s", kept, got)
		}
	}
	for text, want := range map[string]string{
		`[{"id": 9007199254740993}]`: "would become 9007199254740992", `-12345678901234567890`: "send it as a string",
		`9.007199254740993e15`: "cannot be stored exactly", `1e999`: "not JSON",
		`"9007199254740993"`: "", `{"\"9007199254740993": 1}`: "", `0.12345678901234567890123`: "", `1000000000000000000000000`: "",
	} {
		_, err := Parse([]byte(text))
		wantError(t, text, err, want)
	}
	text, request := []byte(`{"ifSeq": 9007199254740993, "commands": [{"putData": {"value": 1}}]}`), new(boardlogv1.SubmitRequest)
	wantError(t, "the request", protojson.Unmarshal(text, request), "")
	wantError(t, "a 64-bit field", CheckNumbers(text, request), "")
}

func TestASchemaLoadsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	wantError(t, "writing", os.WriteFile(file, []byte(`{}`), 0o600), "")
	for _, address := range []string{server.URL, "file://" + file, file, "other.json"} {
		for _, keyword := range []string{"$ref", "$schema"} {
			if CheckSchema(parse(t, `{%q: %q}`, keyword, address)) == nil {
				t.Errorf("%s may name %s", keyword, address)
			}
		}
	}
}

func TestSchemasThatAreRefused(t *testing.T) {
	doubling := `"d0": {}`
	for i := range 30 {
		doubling += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i+1, i)
	}
	for schema, want := range map[string]string{
		`true`: "", `{"items": {"$ref": "#"}}`: "", `{"$id": "https://example.com/s", "items": {"$ref": "https://example.com/s"}}`: "",
		`{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{}]}`: "",

		`7`: "not a JSON Schema", `{"pattern": "("}`: "not a JSON Schema", `{"$ref": "#/nowhere"}`: "nowhere",
		`{"properties": {"a": {"anyOf": [{"$ref": "#/properties/a"}]}}}`:            "leads back to itself",
		`{"$ref": "http://json-schema.org/draft-07/schema#"}`:                       "only to its own parts",
		`{"$dynamicAnchor": "a", "items": {"$dynamicRef": "#a"}}`:                   "not supported",
		`{"$ref": "#/$defs/d30", "$defs": {` + doubling + `}}`:                      limits.SchemaSteps.Name,
		`{"enum": [` + repeated("1", 1000) + `]}`:                                   limits.SchemaValues.Name,
		`{"pattern": "` + strings.Repeat("a{1000}", 11) + `"}`:                      limits.SchemaPatternSize.Name,
		`{"$schema": "http://json-schema.org/draft-07/schema#", "format": "regex"}`: "not supported",
	} {
		wantError(t, schema, CheckSchema(parse(t, "%s", schema)), want)
	}
}

func TestCheckingASchemaVisitsEachPartOnce(t *testing.T) {
	// A walk of every path would need 2^60 steps here.
	schema := new(jsonschema.Schema)
	for range 60 {
		schema = &jsonschema.Schema{AllOf: []*jsonschema.Schema{schema, schema}}
	}
	known := map[*jsonschema.Schema]leastCost{}
	if least, err := leastCostOf(schema, 0, known); err != nil || least != (leastCost{limits.SchemaSteps.Max + 1, 60}) {
		t.Errorf("got %v, %v", least, err)
	}
	_, err := leastCostOf(schema, 5, known)
	wantError(t, "a long chain that ends in known parts", err, "more than 64 subschemas")
}

func TestValidationIsBoundedAndRepeatsNoValue(t *testing.T) {
	for _, test := range []struct{ schema, value, want string }{
		{`{"items": {"type": "integer"}}`, "[" + repeated("1", 32_000) + "]", ""},
		{`{"multipleOf": 0.01}`, `0.07`, ""},
		{`{"properties": {"a": {"pattern": "^x"}, "b": false}}`, `{"b": 1, "a": "SECRET"}`, `at "/a", it must match the pattern "^x"`},
		{`{"maximum": 1.5}`, `4242`, "at most 1.5"},
		{`{"enum": ["a"]}`, `"SECRET"`, "must be 'a'"},
		{`{"additionalProperties": false}`, `{"z": 1, "y": "SECRET"}`, `the field "y" is not allowed`},
		{
			`{"allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}]}`, strings.Repeat("[", 32) + strings.Repeat("]", 32),
			limits.SchemaSteps.Name,
		},
		{`{"pattern": "a{1000}b"}`, `"` + strings.Repeat("a", 60_000) + `"`, limits.SchemaSteps.Name},
		{`{"uniqueItems": true}`, "[" + repeated("[1,-1]", 2_000) + "]", limits.SchemaSteps.Name},
	} {
		err := new(Budget).Validate("n", parse(t, "%s", test.schema), parse(t, "%s", test.value))
		wantError(t, test.schema, err, test.want)
		if text := fmt.Sprint(err); strings.Contains(text, "SECRET") || strings.Contains(text, "242") {
			t.Errorf("the refusal repeats the value: %v", err)
		}
	}
}

// values makes small random values from few parts, so that they often have parts in common.
type values struct{ *rand.Rand }

var names = []string{"a", "b", "a.b", "$c", "/~", "\x00", ""}

func (v values) scalar() any {
	long := strings.Repeat("界", indexedRunes-1)
	scalars := []any{
		nil, true, false, 0, math.Copysign(0, -1), -1.5, -1e300, 2, 10, 1 << 53, "", "\x00", "2", "a", "ab", "\U0010ffff",
		long, long + "a", long + "aa", long + "az", long + "a\U0010ffff", long + "b",
	}
	return scalars[v.IntN(len(scalars))]
}

func (v values) any(depth int) any {
	switch kind := v.IntN(4); {
	case depth == 0 || kind == 0:
		return v.scalar()
	case kind == 1:
		return []any{v.any(depth - 1), v.any(depth - 1)}
	}
	return v.object(depth)
}

func (v values) object(depth int) map[string]any {
	object := map[string]any{}
	for range v.IntN(5) {
		object[names[v.IntN(len(names))]] = v.any(depth - 1)
	}
	return object
}

func valueOf(decoded any) *structpb.Value {
	value, err := structpb.NewValue(decoded)
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheIndexFindsEveryMatch(t *testing.T) {
	v, matched := values{rand.New(rand.NewPCG(1, 0))}, 0
	paths := []string{"", "a", "a.b", "/a.b", "/a/b", "$c", "/~1~0", "\x00", "/", "b.a.b"}
	for range 300 {
		value := valueOf(v.any(3))
		keys := IndexKeys("n", "k", value)
		for _, path := range paths {
			a, b := valueOf(v.scalar()), valueOf(v.scalar())
			for _, filter := range []*boardlogv1.DataFilter{
				{}, {Key: "k"}, {Equals: a}, {Equals: value}, {AtLeast: a}, {Below: a}, {Above: a, AtMost: b}, {AtLeast: a, AtMost: a},
			} {
				filter.Namespace, filter.Path = "n", path
				if CheckFilter(filter) != nil || !Matches(filter, "n", "k", value) {
					continue
				}
				matched++
				low, high := IndexRange(filter)
				if !slices.ContainsFunc(keys, func(key string) bool { return low <= key && key <= high }) {
					t.Fatalf("%v matches %s, but the index misses it", filter, Text(value))
				}
			}
		}
	}
	if matched < 1000 {
		t.Errorf("only %d filters matched", matched)
	}
}

func TestAMergeLosesNoEdit(t *testing.T) {
	v := values{rand.New(rand.NewPCG(2, 0))}
	for range 1000 {
		base, current, proposed := valueOf(v.object(1)), valueOf(v.object(1)), valueOf(v.object(1))
		merged, conflicts := Merge(base, current, proposed)
		if swapped, others := Merge(base, proposed, current); len(others) != len(conflicts) || conflicts == nil && !proto.Equal(swapped, merged) {
			t.Fatalf("the order of %s and %s matters, from %s", Text(current), Text(proposed), Text(base))
		}
		for _, side := range []*structpb.Value{current, proposed} {
			for _, name := range ChangedFields(side, merged) {
				reported := slices.ContainsFunc(conflicts, func(conflict *boardlogv1.Conflict) bool { return conflict.GetField() == name })
				if slices.Contains(ChangedFields(base, side), name) && !reported {
					t.Fatalf("%s loses the field %q of %s, from %s", Text(merged), name, Text(side), Text(base))
				}
			}
		}
	}
}
