package metadata

import (
	"hash/maphash"
	"slices"
)

// documentKind tells tables from views.
type documentKind uint8

const (
	tableKind documentKind = 1 << iota
	viewKind
)

func (k documentKind) String() string {
	if k == viewKind {
		return "view"
	}
	return "table"
}

func (k documentKind) newestFormatVersion() int64 {
	if k == viewKind {
		return 1
	}
	return 3
}

// Document is the metadata of a table or a view. It never changes, so any number of goroutines may use it.
type Document struct {
	json    []byte
	kind    documentKind
	summary Summary
	// members is the top-level object, and lists indexes its arrays. Both point into json.
	members *rawObject
	lists   map[string]*rawList
	// implied holds the members that an old v1 file leaves out, with the values that readers assume.
	implied rawObject
}

// indexedLists names the arrays that are indexed, each with the member that identifies an element.
var indexedLists = map[string]memberRule{
	"schemas":              optional("schema-id", anInt),
	"partition-specs":      required("spec-id", anInt),
	"sort-orders":          required("order-id", anInt),
	"snapshots":            required("snapshot-id", aLong),
	"snapshot-log":         required("snapshot-id", aLong),
	"metadata-log":         required("timestamp-ms", aLong),
	"statistics":           required("snapshot-id", aLong),
	"partition-statistics": required("snapshot-id", aLong),
	"encryption-keys":      required("key-id", aString),
	"versions":             required("version-id", anInt),
	"version-log":          required("version-id", anInt),
}

var idSeed = maphash.MakeSeed()

// elementKey returns an element's key in its list. A string, which only encryption keys have, is hashed to 64 bits.
func elementKey(raw []byte) int64 {
	if startsWith(raw, '"') {
		return int64(maphash.Bytes(idSeed, unquote(raw)))
	}
	return intOf(raw)
}

// JSON returns the document's text. Do not change it.
func (d *Document) JSON() []byte { return d.json }

// Summary returns the document's UUID, location and properties.
func (d *Document) Summary() Summary { return d.summary }

// IsView tells a view from a table.
func (d *Document) IsView() bool { return d.kind == viewKind }

func (d *Document) get(name string) []byte {
	if raw := d.members.get(name); raw != nil {
		return raw
	}
	return d.implied.get(name)
}

func (d *Document) int(name string) int64   { return intOf(d.get(name)) }
func (d *Document) text(name string) string { return textOf(d.get(name)) }

// list returns an indexed array, for reading.
func (d *Document) list(name string) *rawList {
	if l := d.lists[name]; l != nil {
		return l
	}
	return new(rawList)
}

// mutableCopy returns a copy whose members and lists may be changed, until render.
func (d *Document) mutableCopy() *Document {
	fork := *d
	fork.members = &rawObject{*d.members.mutableCopy()}
	fork.lists = make(map[string]*rawList, len(d.lists))
	for name, l := range d.lists {
		fork.lists[name] = l.mutableCopy()
	}
	return &fork
}

// render writes a mutable copy's JSON and freezes it. Every member and element then points into the new text, so that
// the text they came from can be freed.
func (d *Document) render() error {
	d.members.freeze()
	for _, l := range d.lists {
		l.freeze()
	}
	size := d.renderedSize()
	if size > MaxSize {
		return tooLarge(MaxSize)
	}
	out := append(make([]byte, 0, size), '{')
	for i := range d.members.entries {
		member := &d.members.entries[i]
		if i > 0 {
			out = append(out, ',')
		}
		out = append(appendQuoted(out, member.key), ':')
		start := len(out)
		if l := d.lists[member.key]; l != nil {
			out = renderList(out, l)
		} else {
			out = append(out, member.raw...)
		}
		member.raw = slices.Clip(out[start:])
	}
	d.json = append(out, '}')
	return nil
}

func renderList(out []byte, l *rawList) []byte {
	out = append(out, '[')
	for i := range l.entries {
		if i > 0 {
			out = append(out, ',')
		}
		start := len(out)
		out = append(out, l.entries[i].raw...)
		l.entries[i].raw = slices.Clip(out[start:])
	}
	return append(out, ']')
}

func (d *Document) renderedSize() int {
	size := len("{}")
	for _, member := range d.members.entries {
		size += len(member.key) + len(`"":[],`)
		l := d.lists[member.key]
		if l == nil {
			size += len(member.raw)
			continue
		}
		for _, element := range l.entries {
			size += len(element.raw) + len(",")
		}
	}
	return size
}
