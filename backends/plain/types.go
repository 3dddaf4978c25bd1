package plain

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth bounds the nesting of types, in tables and in files.
const maxDepth = 64

// The kinds of field that have fields of their own. A list has one, "element", and a map has "key" and "value".
const (
	kindStruct = "struct"
	kindList   = "list"
	kindMap    = "map"
)

// The primitive kinds, under Iceberg's names.
const (
	kindBoolean     = "boolean"
	kindInt         = "int"
	kindLong        = "long"
	kindFloat       = "float"
	kindDouble      = "double"
	kindString      = "string"
	kindBinary      = "binary"
	kindDate        = "date"
	kindDecimal     = "decimal"
	kindTimestamp   = "timestamp"
	kindTimestampTz = "timestamptz"
)

// field is a column or a part of one, in a table or in a file.
type field struct {
	Name string `json:"name,omitempty"`
	Kind string `json:"kind"`
	// Size is a decimal's precision, an int's bits, or the width to which a char is padded.
	Size   int     `json:"size,omitzero"`
	Scale  int     `json:"scale,omitzero"`
	Fields []field `json:"fields,omitempty"`
	Doc    string  `json:"doc,omitempty"`
	// Wrapper is the name of the repeated group around a list's element in a file, unless that is the usual "list".
	Wrapper string `json:"wrapper,omitempty"`
	// ID is set only in a file that has field ids of its own.
	ID *int `json:"id,omitempty"`
}

func (f field) named(name string) field {
	f.Name = name
	return f
}

func (f field) typeName() string {
	if f.Kind == kindDecimal {
		return fmt.Sprintf("decimal(%d, %d)", f.Size, f.Scale)
	}
	return f.Kind
}

// find matches names as Hive and Spark do, whatever their case. It returns nil if no field has the name.
func find(fields []field, name string) *field {
	for i := range fields {
		if strings.EqualFold(fields[i].Name, name) {
			return &fields[i]
		}
	}
	return nil
}

func equalButForCase(a, b field) bool {
	return strings.EqualFold(a.Name, b.Name) && a.typeName() == b.typeName() && slices.EqualFunc(a.Fields, b.Fields, equalButForCase)
}

// primitives holds Hive's names of types, and those in Spark's JSON. A timestamp is an instant, as Spark reads it.
var primitives = map[string]field{
	"boolean": {Kind: kindBoolean}, "float": {Kind: kindFloat}, "double": {Kind: kindDouble},
	"tinyint": {Kind: kindInt, Size: 8}, "byte": {Kind: kindInt, Size: 8}, "smallint": {Kind: kindInt, Size: 16}, "short": {Kind: kindInt, Size: 16},
	"int": {Kind: kindInt, Size: 32}, "integer": {Kind: kindInt, Size: 32}, "bigint": {Kind: kindLong}, "long": {Kind: kindLong},
	"string": {Kind: kindString}, "binary": {Kind: kindBinary}, "decimal": {Kind: kindDecimal, Size: 10},
	"date": {Kind: kindDate}, "timestamp": {Kind: kindTimestampTz}, "timestamp_ntz": {Kind: kindTimestamp},
}

var sizedType = regexp.MustCompile(`^(decimal|char|varchar) *\( *(\d{1,9}) *(?:, *(\d{1,2}) *)?\)$`)

func parsePrimitive(text string) (field, error) {
	const mostDigits, widestChar = 38, 1 << 16
	name := strings.ToLower(strings.TrimSpace(text))
	if known, found := primitives[name]; found {
		return known, nil
	}
	if match := sizedType.FindStringSubmatch(name); match != nil {
		size, _ := strconv.Atoi(match[2])
		scale, _ := strconv.Atoi(match[3])
		switch {
		case match[1] == "varchar":
			return field{Kind: kindString}, nil
		case match[1] == "char" && size <= widestChar:
			return field{Kind: kindString, Size: size}, nil
		case match[1] == "decimal" && size >= max(scale, 1) && size <= mostDigits:
			return field{Kind: kindDecimal, Size: size, Scale: scale}, nil
		}
	}
	return field{}, noSuchType(text)
}

func noSuchType(text string) error {
	return fmt.Errorf("the type %.100q has no match in Iceberg", text)
}

// parseHiveType reads a type such as map<string,array<struct<a:int>>>.
func parseHiveType(text string, depth int) (field, error) {
	kind, inner, nested := strings.Cut(strings.TrimSpace(text), "<")
	if !nested {
		return parsePrimitive(text)
	}
	inner, closed := strings.CutSuffix(inner, ">")
	members, parsed := splitMembers(inner), field{}
	var names []string
	switch kind = strings.ToLower(strings.TrimSpace(kind)); {
	case !closed || depth >= maxDepth:
	case kind == "array" && len(members) == 1:
		parsed.Kind, names = kindList, []string{"element"}
	case kind == "map" && len(members) == 2:
		parsed.Kind, names = kindMap, []string{"key", "value"}
	case kind == "struct":
		parsed.Kind = kindStruct
		for i, member := range members {
			name, memberType, _ := strings.Cut(member, ":")
			names, members[i] = append(names, strings.Trim(name, " `")), memberType
		}
	}
	if parsed.Kind == "" {
		return field{}, noSuchType(text)
	}
	for i, member := range members {
		child, err := parseHiveType(member, depth+1)
		if err != nil {
			return field{}, err
		}
		parsed.Fields = append(parsed.Fields, child.named(names[i]))
	}
	return parsed, nil
}

// splitMembers splits at the commas that no bracket encloses.
func splitMembers(text string) (members []string) {
	depth, start := 0, 0
	for i, char := range text {
		switch {
		case char == '<' || char == '(':
			depth++
		case char == '>' || char == ')':
			depth--
		case char == ',' && depth == 0:
			members, start = append(members, text[start:i]), i+1
		}
	}
	return append(members, text[start:])
}

// parseSparkType reads the JSON in which Spark stores a schema.
func parseSparkType(text jsontext.Value, depth int) (field, error) {
	var name string
	if json.Unmarshal(text, &name) == nil {
		return parsePrimitive(name)
	}
	var stored struct {
		Type    string         `json:"type"`
		Element jsontext.Value `json:"elementType"`
		Key     jsontext.Value `json:"keyType"`
		Value   jsontext.Value `json:"valueType"`
		Fields  []sparkField   `json:"fields"`
	}
	var parsed field
	switch err := json.Unmarshal(text, &stored); {
	case err != nil || depth >= maxDepth:
		return field{}, noSuchType(string(text))
	case stored.Type == "array":
		parsed.Kind, stored.Fields = kindList, []sparkField{{Name: "element", Type: stored.Element}}
	case stored.Type == "map":
		parsed.Kind, stored.Fields = kindMap, []sparkField{{Name: "key", Type: stored.Key}, {Name: "value", Type: stored.Value}}
	case stored.Type == "struct" && len(stored.Fields) > 0:
		parsed.Kind = kindStruct
	default:
		return field{}, noSuchType(stored.Type)
	}
	for _, member := range stored.Fields {
		child, err := member.parse(depth + 1)
		if err != nil {
			return field{}, err
		}
		parsed.Fields = append(parsed.Fields, child)
	}
	return parsed, nil
}

type sparkField struct {
	Name     string         `json:"name"`
	Type     jsontext.Value `json:"type"`
	Metadata struct {
		Comment string `json:"comment"`
		// CharType is the declared type of a string that is a char or a varchar.
		CharType string `json:"__CHAR_VARCHAR_TYPE_STRING"`
		// OldDefault is the value that Spark gives the column in files that lack it.
		OldDefault string         `json:"EXISTS_DEFAULT"`
		Collations jsontext.Value `json:"__COLLATIONS"`
	} `json:"metadata"`
}

func (s sparkField) parse(depth int) (field, error) {
	parsed, err := parseSparkType(s.Type, depth)
	if parsed.Kind == kindString && s.Metadata.CharType != "" {
		parsed, err = parsePrimitive(s.Metadata.CharType)
	}
	switch {
	case s.Metadata.OldDefault != "" && !strings.EqualFold(s.Metadata.OldDefault, "null"):
		err = fmt.Errorf("column %s has a default value, which Iceberg's readers would not give to older files", s.Name)
	case s.Metadata.Collations != nil:
		err = fmt.Errorf("column %s has a collation", s.Name)
	}
	parsed.Name, parsed.Doc = s.Name, s.Metadata.Comment
	return parsed, err
}
