package metadata

import "github.com/go-json-experiment/json"

// lastAddedID stands, in an update, for the id that the commit's latest addition received.
const lastAddedID = -1

// versionedList is a list of which one element is in use: schemas, partition specs, sort orders or view versions.
type versionedList struct {
	// member and currentIDMember are the members of the metadata that hold the elements, and the id of the one in use.
	member, currentIDMember string
	// idArgument is what updates call an id, and label what messages call the element in use.
	idArgument, label string
}

var (
	schemas      = versionedList{"schemas", "current-schema-id", "schema-id", "current schema"}
	specs        = versionedList{"partition-specs", "default-spec-id", "spec-id", "default partition spec"}
	sortOrders   = versionedList{"sort-orders", "default-sort-order-id", "sort-order-id", "default sort order"}
	viewVersions = versionedList{"versions", "current-version-id", "view-version-id", "current version"}
)

func (v versionedList) current(d *Document) ([]byte, error) {
	id := d.int(v.currentIDMember)
	if v == schemas && d.IsView() {
		version, _ := viewVersions.current(d)
		id = objectOf(version).int("schema-id")
	}
	raw := d.list(v.member).get(id)
	if raw == nil {
		return nil, illegalArgument("Cannot find %s with id %d in %s", v.label, id, v.member)
	}
	return raw, nil
}

func decodeCurrent[T any](d *Document, v versionedList) (*T, error) {
	raw, err := v.current(d)
	if err != nil {
		return nil, err
	}
	return unmarshal[T](v.label, raw)
}

// resolveLastAdded replaces lastAddedID. Java refuses it after adding an element that existed. We take that element,
// so that a resent commit succeeds.
func (v versionedList) resolveLastAdded(b *builder, id int64) (int64, error) {
	if id != lastAddedID {
		return id, nil
	}
	id, added := b.lastAddedIDs[v.member]
	if !added {
		return 0, validationFailed("Cannot set the %s to the last added: none has been added", v.label)
	}
	return id, nil
}

func (v versionedList) setCurrent(b *builder, args *rawObject) error {
	id, err := v.resolveLastAdded(b, args.int(v.idArgument))
	if err != nil {
		return err
	}
	if !b.editList(v.member).has(id) {
		return illegalArgument("Cannot set %s to unknown id: %d", v.label, id)
	}
	b.set(v.currentIDMember, encodeInt(id))
	return nil
}

func (v versionedList) remove(b *builder, args *rawObject) error {
	for _, raw := range elementsOf(args.get(v.idArgument + "s")) {
		if intOf(raw) == b.int(v.currentIDMember) {
			return illegalArgument("Cannot remove the %s", v.label)
		}
		b.editList(v.member).remove(intOf(raw))
	}
	return nil
}

// contentKeyFunc returns a text that is equal for equal elements. It leaves out what does not count, such as the id.
type contentKeyFunc func(raw []byte) (string, error)

// contentIndex finds a list's elements by content, so that each is read once however many a commit adds.
type contentIndex struct {
	ids    map[string]int64
	nextID int64
}

// add stores an element under the next free id, at least firstID, unless an equal one is there. encode may refuse it.
func (v versionedList) add(b *builder, key string, contentKeyOf contentKeyFunc, firstID int64,
	encode func(id int64) ([]byte, error),
) error {
	known, err := v.contentIndex(b, contentKeyOf)
	if err != nil {
		return err
	}
	id, exists := known.ids[key]
	if !exists || !b.editList(v.member).has(id) {
		id = max(known.nextID, firstID)
		raw, err := encode(id)
		if err != nil {
			return err
		}
		if !anInt.accepts(encodeInt(id)) {
			return illegalArgument("Cannot add to %s: no id is left", v.member)
		}
		b.editList(v.member).add(id, raw)
		known.ids[key], known.nextID = id, id+1
	}
	b.lastAddedIDs[v.member] = id
	return nil
}

func (v versionedList) contentIndex(b *builder, contentKeyOf contentKeyFunc) (*contentIndex, error) {
	if known := b.contentIndexes[v.member]; known != nil {
		return known, nil
	}
	known := &contentIndex{ids: map[string]int64{}}
	for _, e := range b.editList(v.member).liveEntries() {
		key, err := contentKeyOf(e.raw)
		if err != nil {
			return nil, err
		}
		if _, seen := known.ids[key]; !seen {
			known.ids[key] = e.key
		}
		known.nextID = max(known.nextID, e.key+1)
	}
	b.contentIndexes[v.member] = known
	return known, nil
}

// contentKeyAs returns a contentKeyFunc that decodes an element as T.
func contentKeyAs[T any](what string, key func(*T) string) contentKeyFunc {
	return func(raw []byte) (string, error) {
		value, err := unmarshal[T](what, raw)
		if err != nil {
			return "", err
		}
		return key(value), nil
	}
}

func unmarshal[T any](what string, raw []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(raw, value, lenientJSON); err != nil {
		return nil, illegalArgument("Invalid %s: %v", what, err)
	}
	return value, nil
}

// marshal encodes this package's own types, which hold only what was decoded before and so cannot fail.
func marshal(value any) []byte {
	raw, err := json.Marshal(value, lenientJSON)
	if err != nil {
		panic(err)
	}
	return raw
}
