package conf

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"icebroker/internal/settings"
)

// decoder fills any struct with JSON tags from YAML nodes. It carries on after a mistake, keeps scalars as they were
// typed, and remembers each key's line for the checks that follow.
type decoder struct {
	// wanted selects the keys to read. The others are skipped unchecked.
	wanted  func(path []string) bool
	reading reading
	// unchecked lists the settings whose references readWhatIsHere could not follow.
	unchecked Mistakes
	file      string
	paths     []string
	// secretFiles holds each file that a reference names, so that all references to it agree.
	secretFiles map[string]string

	positions map[string]position
	// failed marks the settings that have a mistake already; failedGroups marks the groups that hold them.
	failed, failedGroups map[string]bool
	mistakes             Mistakes
	// incomplete says that part of the configuration could not be read, so checking the rest would mislead.
	incomplete bool
	keys       int
	bytesLeft  int
}

func newDecoder(wanted func([]string) bool, reading reading) *decoder {
	return &decoder{
		wanted: wanted, reading: reading, secretFiles: map[string]string{}, positions: map[string]position{},
		failed: map[string]bool{}, failedGroups: map[string]bool{}, bytesLeft: maxExpandedSize,
	}
}

func pathKey(path []string) string { return strings.Join(path, "\x00") }

// failFile records a mistake that keeps a file, or part of one, from being read.
func (d *decoder) failFile(at position, message string) {
	d.incomplete = true
	d.mistakes = append(d.mistakes, Mistake{File: at.file, Line: at.line, Message: message})
}

// suppressProblems stops report from repeating or following up a mistake in a setting whose value is not known.
func (d *decoder) suppressProblems(path []string) {
	d.failed[pathKey(path)] = true
	if len(path) > 0 {
		d.failedGroups[pathKey(path[:len(path)-1])] = true
	}
}

func (d *decoder) fail(at position, path []string, format string, args ...any) {
	d.suppressProblems(path)
	message := fmt.Sprintf(format, args...)
	d.charge(len(message))
	d.mistakes = append(d.mistakes, Mistake{at.file, at.line, strings.Join(path, "."), message})
}

// report places a problem at the nearest key that was written, unless it only follows from an earlier mistake.
func (d *decoder) report(problem settings.Problem, fallback string) {
	at, found := position{file: fallback}, false
	for depth := len(problem.Path); depth > 0; depth-- {
		key := pathKey(problem.Path[:depth])
		if d.failed[key] || !found && d.failedGroups[key] {
			return
		}
		if !found {
			if written, ok := d.positions[key]; ok {
				at, found = written, true
			}
		}
	}
	d.mistakes = append(d.mistakes, Mistake{at.file, at.line, strings.Join(problem.Path, "."), problem.Message})
}

// charge counts work against the limit on expansion, and reports whether there is room for it.
func (d *decoder) charge(size int) bool {
	const perValue = 16
	if d.bytesLeft < 0 {
		return false
	}
	if d.bytesLeft -= perValue + size; d.bytesLeft < 0 {
		d.failFile(position{file: d.file}, fmt.Sprintf("with its aliases and references written out, a configuration may have at most %d MiB", maxExpandedSize>>20))
	}
	return d.bytesLeft >= 0
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func (d *decoder) decode(node *yaml.Node, target reflect.Value, path []string, at position) {
	node = followAlias(node)
	key := pathKey(path)
	if !d.charge(len(node.Value) + len(key)/8) {
		return
	}
	earlier, repeated := d.positions[key]
	if !repeated {
		d.positions[key] = at
	}
	switch kind := target.Kind(); {
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str":
		d.fail(at, path, "YAML tags are not supported; quote a value that starts with !")
	case kind == reflect.Pointer && isText(target.Type().Elem()):
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		if repeated {
			d.decodeRepeated(node, target.Elem(), path, at, earlier)
		} else {
			d.decodeValue(node, target.Elem(), path, at)
		}
	case kind == reflect.Pointer && isNull(node):
		d.fail(at, path, "it is empty; give it settings or remove it")
	case kind == reflect.Pointer:
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		d.decodeGroup(node, target.Elem(), path, at)
	case kind == reflect.Struct || kind == reflect.Map:
		d.decodeGroup(node, target, path, at)
	case repeated:
		d.decodeRepeated(node, target, path, at, earlier)
	default:
		d.decodeValue(node, target, path, at)
	}
}

// decodeRepeated handles a setting that an earlier file has too. Groups merge, but values must agree.
func (d *decoder) decodeRepeated(node *yaml.Node, target reflect.Value, path []string, at, earlier position) {
	if path[len(path)-1] == "owner" && target.Kind() == reflect.String {
		if node.Value != target.String() {
			d.fail(at, path, "%s names another owner; files that are read together have one, so apply each owner's files separately", earlier)
		}
		return
	}
	d.fail(at, path, "it is also set at %s; keep one of the two", earlier)
}

func (d *decoder) decodeValue(node *yaml.Node, target reflect.Value, path []string, at position) {
	if target.Kind() == reflect.Slice {
		d.decodeList(node, target, path, at)
	} else if err := d.setScalar(node, target); d.excuses(err, target, path, at) {
		d.standIn(target, path)
	} else if err != nil {
		d.fail(at, path, "%v", err)
	} else if target.Type() == secretType && target.String() == settings.Masked {
		if path[0] == "server" || path[len(path)-1] == "root-secret" {
			d.fail(at, path, "this secret must be given; %s is for those of principals, catalogs and identity providers", storedReference)
		}
		// The broker checks this group once it has the secret.
		d.suppressProblems(path)
	}
}

func (d *decoder) decodeList(node *yaml.Node, target reflect.Value, path []string, at position) {
	items := node.Content
	switch {
	case isNull(node) && target.Type() != namespaceType:
		return
	case node.Kind != yaml.SequenceNode:
		items = []*yaml.Node{node}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(item, target.Index(i), append(path, strconv.Itoa(i)), position{d.file, item.Line})
	}
	if len(items) == 0 && target.Type() == namespaceType {
		d.fail(at, path, "it has no levels; name the namespace, or remove the key to mean the whole catalog")
	}
	if node.Kind != yaml.ScalarNode || target.Type().Elem().Kind() != reflect.String || target.Type().Elem() == secretType {
		return
	}
	if text := target.Index(0).String(); target.Type() == namespaceType && strings.Contains(text, ".") {
		d.fail(at, path, "%q is ambiguous; write [%s] for nested namespaces, or [%q] for one whose name has a dot", text, strings.ReplaceAll(text, ".", ", "), text)
	} else if strings.Contains(text, ",") {
		d.fail(at, path, "%q is ambiguous; write [%s] for several, or [%q] for one with a comma", text, text, text)
	}
}

func (d *decoder) decodeGroup(node *yaml.Node, target reflect.Value, path []string, at position) {
	if isNull(node) {
		return
	}
	if node.Kind != yaml.MappingNode {
		d.fail(at, path, "expected `key: value` settings here, not %s", describe(node))
		return
	}
	for _, pair := range d.pairs(node, path, 0) {
		d.keys++
		at, inner := position{d.file, pair.key.Line}, append(path, pair.key.Value)
		switch {
		case !d.wanted(inner), len(path) == 0 && strings.HasPrefix(pair.key.Value, "x-"):
		case target.Kind() == reflect.Map:
			d.decodeEntry(pair, target, inner, at)
		default:
			d.decodeField(pair, target, inner, at)
		}
	}
}

func (d *decoder) decodeEntry(pair pair, target reflect.Value, path []string, at position) {
	parent := path[:len(path)-1]
	if strings.Contains(pair.key.Value, "${") && target.Type().Elem().Kind() != reflect.String {
		d.fail(at, path, "references expand in values only, not in names")
		return
	}
	if pair.stray && target.Type().Elem() == secretType {
		d.fail(at, parent, strayKey)
		return
	}
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	name := reflect.ValueOf(pair.key.Value).Convert(target.Type().Key())
	entry := reflect.New(target.Type().Elem()).Elem()
	if earlier := target.MapIndex(name); earlier.IsValid() {
		entry.Set(earlier)
	}
	d.decode(pair.value, entry, path, at)
	target.SetMapIndex(name, entry)
}

// strayKey is a message that leaves the key out, because it may be the rest of a secret that holds a comma.
const strayKey = "there is a key without a value inside { }; put a space after each colon, and quote a value that holds a comma"

func (d *decoder) decodeField(pair pair, target reflect.Value, path []string, at position) {
	fields := settings.Fields(target.Type())
	if i := slices.IndexFunc(fields, func(f settings.Field) bool { return f.Key == pair.key.Value }); i >= 0 {
		if target.Type() == grantType && pair.value.Kind == yaml.ScalarNode && pair.value.Value == "" && fields[i].Type.Kind() == reflect.String {
			d.fail(at, path, "it is empty; name one, or remove the key to mean the whole namespace")
			return
		}
		d.decode(pair.value, target.FieldByIndex(fields[i].Index), path, at)
		return
	}
	parent := path[:len(path)-1]
	if pair.stray {
		d.fail(at, parent, strayKey)
		return
	}
	var keys []string
	for _, field := range fields {
		keys = append(keys, field.Key)
	}
	d.fail(at, path, "unknown key; %s", suggest(pair.key.Value, keys))
}

// pair is one key of a mapping. It is stray if it has no value and stands between braces.
type pair struct {
	key, value *yaml.Node
	stray      bool
}

// pairs lists a mapping's keys, followed by those that it merges in with << and does not override.
func (d *decoder) pairs(mapping *yaml.Node, path []string, depth int) []pair {
	var pairs []pair
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i+1 < len(mapping.Content) && d.charge(len(mapping.Content[i].Value)); i += 2 {
		key, value := followAlias(mapping.Content[i]), followAlias(mapping.Content[i+1])
		at := position{d.file, mapping.Content[i].Line}
		stray := mapping.Style&yaml.FlowStyle != 0 && isNull(value)
		switch line, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.fail(at, path, "a key must be plain text; quote a value that starts with {")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case repeated && !stray:
			d.fail(at, append(path, key.Value), "it is also set on line %d; keep one of the two", line)
		default:
			lines[key.Value] = key.Line
			pairs = append(pairs, pair{key, value, stray})
		}
	}
	for _, source := range merged {
		for _, pair := range d.mergedPairs(source, path, depth+1) {
			if _, overridden := lines[pair.key.Value]; !overridden {
				lines[pair.key.Value] = pair.key.Line
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

func (d *decoder) mergedPairs(source *yaml.Node, path []string, depth int) []pair {
	switch mapping := followAlias(source); {
	case !d.charge(0):
	case mapping.Kind != yaml.MappingNode:
		d.fail(position{d.file, source.Line}, path, "<< merges `key: value` settings, not %s", describe(mapping))
	case depth > maxMergeDepth:
		d.failFile(position{d.file, source.Line}, fmt.Sprintf("<< may be nested at most %d deep, and cannot merge a group into itself", maxMergeDepth))
		d.bytesLeft = -1
	default:
		return d.pairs(mapping, path, depth)
	}
	return nil
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "`key: value` settings"
	case yaml.SequenceNode:
		return "a list"
	}
	if strings.Contains(node.Value, "\u00a0") {
		return "a single value; it has a no-break space, which YAML does not take for a space"
	}
	return "a single value"
}
