package settings

import (
	"cmp"
	"encoding"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Field is one key of a struct of settings, or of a struct that it embeds.
type Field struct {
	Key  string
	Type reflect.Type
	// Index is for reflect.Value.FieldByIndex.
	Index    []int
	Required bool
	// Secret is set for a secret, and for a list or map of them.
	Secret bool
	// Binding is set if the field says where secrets are sent, or whose they are.
	Binding bool
}

var fieldCache sync.Map // reflect.Type → []Field

// Fields lists the keys of a struct type, in the order of their declaration. The caller must not change the list.
func Fields(group reflect.Type) []Field {
	if cached, ok := fieldCache.Load(group); ok {
		return cached.([]Field)
	}
	var fields []Field
	for _, member := range reflect.VisibleFields(group) {
		key, options, _ := strings.Cut(member.Tag.Get("json"), ",")
		if member.Anonymous || !member.IsExported() || key == "-" {
			continue
		}
		protection := member.Tag.Get("secret")
		field := Field{cmp.Or(key, member.Name), member.Type, member.Index, options == "", protection == "value", protection == "binding"}
		if field.Secret != holdsSecrets(member.Type) {
			// Without its tag, a secret would be shown.
			panic(fmt.Sprintf(`%s.%s must have both the type Secret and the tag secret:"value", or neither`, group, member.Name))
		}
		fields = append(fields, field)
	}
	fieldCache.Store(group, fields)
	return fields
}

func holdsSecrets(t reflect.Type) bool {
	if kind := t.Kind(); kind == reflect.Map || kind == reflect.Slice || kind == reflect.Pointer {
		return holdsSecrets(t.Elem())
	}
	return t == reflect.TypeFor[Secret]()
}

// Node is one place in a tree of settings: a struct, a map, a list or a single value.
type Node struct {
	// Path holds the keys, and list indexes in decimal, that lead here from the root.
	Path []string
	// Field is the last struct field on that path.
	Field Field
	// Value is never a pointer. It is invalid for a root that is nil.
	Value reflect.Value
	// Optional says that the value is behind a pointer, so that it means something even when it is empty.
	Optional bool
	// writeBack is set within a map's element. That cannot be changed in place, so Value is part of a copy.
	writeBack func()
}

// Root returns the top of some settings. To change them with SetText, pass a pointer.
func Root(group any) Node { return Node{Value: reflect.Indirect(reflect.ValueOf(group))} }

// Key is the last element of the path. The root has none.
func (n Node) Key() string { return n.Path[len(n.Path)-1] }

// IsSecret reports whether the node is a single secret.
func (n Node) IsSecret() bool { return n.Field.Secret && n.Value.Kind() == reflect.String }

// Text is a single value as a file would have it, also if it is a secret.
func (n Node) Text() string {
	if n.Value.Kind() == reflect.String {
		return n.Value.String()
	}
	if marshaler, ok := n.Value.Interface().(encoding.TextMarshaler); ok {
		text, _ := marshaler.MarshalText()
		return string(text)
	}
	return fmt.Sprint(n.Value)
}

// SetText replaces a value that is a string.
func (n Node) SetText(text string) {
	n.Value.SetString(text)
	if n.writeBack != nil {
		n.writeBack()
	}
}

// Children yields the fields of a struct that are set, the elements of a map in the order of their keys, or the items
// of a list. A single value has none.
func (n Node) Children() iter.Seq[Node] {
	child := func(key string, field Field, value reflect.Value, writeBack func()) Node {
		return Node{append(slices.Clip(n.Path), key), field, reflect.Indirect(value), value.Kind() == reflect.Pointer, writeBack}
	}
	return func(yield func(Node) bool) {
		switch n.Value.Kind() {
		case reflect.Struct:
			for _, field := range Fields(n.Value.Type()) {
				if value := n.Value.FieldByIndex(field.Index); !isUnset(value) && !yield(child(field.Key, field, value, n.writeBack)) {
					return
				}
			}
		case reflect.Map:
			for _, key := range slices.SortedFunc(n.Value.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
				element := reflect.New(n.Value.Type().Elem()).Elem()
				element.Set(n.Value.MapIndex(key))
				if !yield(child(key.String(), n.Field, element, func() { n.Value.SetMapIndex(key, element) })) {
					return
				}
			}
		case reflect.Slice:
			for i := range n.Value.Len() {
				if !yield(child(strconv.Itoa(i), n.Field, n.Value.Index(i), nil)) {
					return
				}
			}
		default:
		}
	}
}

func isUnset(value reflect.Value) bool {
	return value.IsZero() || (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Len() == 0
}

// Walk visits every node beneath the root of some settings, each before its children.
func Walk(group any, visit func(Node)) { Root(group).walk(visit) }

func (n Node) walk(visit func(Node)) {
	for child := range n.Children() {
		visit(child)
		child.walk(visit)
	}
}

// Setting is one value of Flatten's result.
type Setting struct {
	// Text is the value, also of a secret.
	Text   string
	Secret bool
}

// Flatten lists what is set in a struct of settings, by dotted key. Equal settings give equal lists.
func Flatten(group any) map[string]Setting {
	flat := map[string]Setting{}
	Root(group).flatten(flat)
	return flat
}

func (n Node) flatten(flat map[string]Setting) {
	key := strings.Join(n.Path, ".")
	switch kind := n.Value.Kind(); {
	case kind == reflect.Invalid:
	case kind == reflect.Slice && n.Value.Type().Elem().Kind() == reflect.String && !n.Field.Secret:
		flat[key] = Setting{Text: fmt.Sprintf("%q", n.Value.Convert(reflect.SliceOf(n.Value.Type().Elem())))}
	case kind == reflect.Struct, kind == reflect.Map, kind == reflect.Slice:
		before := len(flat)
		for child := range n.Children() {
			child.flatten(flat)
		}
		if n.Optional && len(flat) == before {
			flat[key] = Setting{Text: "{}"}
		}
	default:
		flat[key] = Setting{n.Text(), n.IsSecret()}
	}
}

// keysInUse lists the keys that were given in a struct of settings, even as an empty list or map.
func keysInUse(group any) []string {
	var keys []string
	value := reflect.ValueOf(group)
	for _, field := range Fields(value.Type()) {
		if !value.FieldByIndex(field.Index).IsZero() {
			keys = append(keys, field.Key)
		}
	}
	return keys
}

// strayKeys reports each key in use that is not among the applicable ones. what names the group in the message.
func strayKeys(group any, applicable []string, what string) Problems {
	var problems Problems
	for _, key := range keysInUse(group) {
		if !slices.Contains(applicable, key) {
			problems.Add(key, "does not apply to %s; remove it", what)
		}
	}
	return problems
}
