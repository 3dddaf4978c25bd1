package console

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

// The kinds of field. The template "field" draws them.
const (
	text       = "text"
	area       = "area"
	list       = "list"
	secret     = "secret"
	secretArea = "secret-area"
	number     = "number"
	duration   = "duration"
	checkbox   = "checkbox"
	// namespace holds levels with dots between them, and namedLists lines such as "name = a, b".
	namespace  = "namespace"
	namedLists = "named-lists"
	// toggle is a checkbox for a group of settings that means something even when it is empty.
	toggle = "toggle"
	choice = "choice"
	cards  = "cards"
)

// field is one input of a form.
type field struct {
	Name, Kind, Label, Example, Hint string
	// When holds conditions such as "backend=hive,rest", all of which must hold for the field to apply. console.js reads it too.
	When    string
	Options []option

	ID, Value, Error string
	// Stored says that the catalog has a secret here, and Clear that it is to be removed.
	Hidden, Required, Stored, Clear bool
}

type option struct{ Value, Label, Hint string }

func input(kind, name, label, example string) field {
	return field{Name: name, Kind: kind, Label: label, Example: example}
}

// oneOf is a choice among pairs of a value and a label. The first is the default.
func oneOf(name, label string, valuesAndLabels ...string) field {
	f := input(choice, name, label, "")
	for pair := range slices.Chunk(valuesAndLabels, 2) {
		f.Options = append(f.Options, option{Value: pair[0], Label: pair[1]})
	}
	return f
}

func when(condition string, fields ...field) []field {
	for i := range fields {
		fields[i].When = strings.TrimSpace(fields[i].When + " " + condition)
	}
	return fields
}

// moved returns the fields of one group of settings for a like group elsewhere. renames holds pairs of old and new text.
func moved(fields []field, renames ...string) []field {
	rename := strings.NewReplacer(renames...)
	for i := range fields {
		fields[i].Name, fields[i].When = rename.Replace(fields[i].Name), rename.Replace(fields[i].When)
	}
	return fields
}

func applies(conditions string, chosen map[string]string) bool {
	for condition := range strings.FieldsSeq(conditions) {
		name, wanted, _ := strings.Cut(condition, "=")
		if !slices.Contains(strings.Split(wanted, ","), chosen[name]) {
			return false
		}
	}
	return true
}

// Field is an input of a small form, with what was typed into it and the error that it caused.
func (p *page) Field(kind, name, label string) field {
	f := field{Name: name, Kind: kind, Label: label, ID: name, Error: p.errors[name]}
	// A button's parameters were not typed, though a field may have the same name.
	if posted := actions[p.r.PostForm.Get("do")]; kind != secret && (p.r.Method != http.MethodPost || posted.fields != nil) {
		f.Value = p.Value(name)
	}
	return f
}

// Needed makes the field required.
func (f field) Needed() field {
	f.Required = true
	return f
}

// About adds a hint.
func (f field) About(hint string) field {
	f.Hint = hint
	return f
}

// Among offers the elements of a slice as the field's choices or suggestions.
func (f field) Among(values any) field {
	if values != nil {
		for _, value := range reflect.ValueOf(values).Seq2() {
			f.Options = append(f.Options, option{Value: fmt.Sprint(value), Label: fmt.Sprint(value)})
		}
	}
	return f
}
