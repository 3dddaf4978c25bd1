package metadata

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

// builder applies one commit. Its Document is a mutable copy of base, and is the result once build returns.
type builder struct {
	*Document
	base *Document
	// now is the time of the commit. It never runs backwards, whatever the clock of the last writer said.
	now int64
	// assigned names the top-level members that were set, perhaps to the value that they had.
	assigned map[string]bool
	// opened holds the top-level objects that were split into their members for editing: the properties and the refs.
	opened map[string]*openedObject

	// lastAddedIDs and contentIndexes have an entry for each versionedList that the commit adds to.
	lastAddedIDs   map[string]int64
	contentIndexes map[string]*contentIndex
	// columnsBySchemaID holds the schemas that were decoded so far.
	columnsBySchemaID map[int64]*columnIndex
	// partitionFields holds the fields of every stored spec, once a spec is added.
	partitionFields *partitionFields
	// addedAt holds the time of each snapshot or view version that the commit adds.
	addedAt          map[int64]int64
	removedSnapshots bool
}

type openedObject struct{ before, after *rawObject }

func newBuilder(base *Document, now time.Time) *builder {
	return &builder{
		Document: base.mutableCopy(), base: base, now: max(now.UnixMilli(), base.int("last-updated-ms")),
		assigned: map[string]bool{}, opened: map[string]*openedObject{}, columnsBySchemaID: map[int64]*columnIndex{},
		lastAddedIDs: map[string]int64{}, contentIndexes: map[string]*contentIndex{}, addedAt: map[int64]int64{},
	}
}

// Apply checks a commit's requirements and returns the document after its updates, or d itself if they change
// nothing. location is where d is stored, for the metadata log.
func (d *Document) Apply(c *Commit, location string, now time.Time) (*Document, error) {
	next := newBuilder(d, now)
	if err := next.checkRequirements(c.requirements); err != nil {
		return nil, err
	}
	if err := next.applyUpdates(c.updates); err != nil {
		return nil, err
	}
	if next.writeBackOpenedObjects(); !next.changed() {
		return d, nil
	}
	return next.build(location)
}

func (b *builder) set(name string, raw []byte) {
	b.members.put(name, raw)
	b.assigned[name] = true
}

// editList returns an indexed array, for changing.
func (b *builder) editList(name string) *rawList {
	if b.lists[name] == nil {
		b.lists[name] = &rawList{mutable: true}
	}
	return b.lists[name]
}

func (b *builder) properties() *rawObject { return b.openObject("properties", b.base.storedProperties) }
func (b *builder) refs() *rawObject       { return b.openObject("refs", b.base.storedRefs) }

func (d *Document) storedProperties() *rawObject { return objectOf(d.get("properties")) }

func (b *builder) openObject(name string, read func() *rawObject) *rawObject {
	if b.opened[name] == nil {
		before := read()
		b.opened[name] = &openedObject{before, &rawObject{*before.mutableCopy()}}
	}
	return b.opened[name].after
}

// writeBackOpenedObjects stores the edited properties and refs in the document. Call it after the last update.
func (b *builder) writeBackOpenedObjects() {
	if b.removedSnapshots {
		b.removeDanglingRefs()
	}
	b.writeBack("properties")
	if b.writeBack("refs") {
		b.setCurrentSnapshot()
	}
}

func (b *builder) writeBack(name string) (differs bool) {
	n := b.opened[name]
	if differs = n != nil && !n.after.equal(&n.before.rawCollection); differs {
		b.set(name, n.after.encode())
	}
	return differs
}

// changed reports whether any of the named members differs from the base; with no names, whether any member does.
func (b *builder) changed(names ...string) bool {
	matters := func(name string) bool { return len(names) == 0 || slices.Contains(names, name) }
	for name := range b.assigned {
		if matters(name) && !bytes.Equal(b.get(name), b.base.get(name)) {
			return true
		}
	}
	for name, l := range b.lists {
		if matters(name) && !l.equal(b.base.list(name)) {
			return true
		}
	}
	return false
}

// build checks the result as a whole, updates its logs and renders it. previous is the location of the base's file,
// or "" for a new table.
func (b *builder) build(previous string) (*Document, error) {
	b.summary = summarize(b.members)
	finish := b.finishTable
	if b.IsView() {
		finish = b.finishView
	}
	if err := finish(previous); err != nil {
		return nil, err
	}
	for name, l := range b.lists {
		if b.get(name) == nil && len(l.liveEntries()) > 0 {
			b.members.put(name, []byte("[]"))
		} else if b.get(name) == nil {
			delete(b.lists, name)
		}
	}
	if err := b.render(); err != nil {
		return nil, err
	}
	return b.Document, nil
}

func (b *builder) finishTable(previous string) error {
	if b.changed("format-version", schemas.member, schemas.currentIDMember, specs.member, specs.currentIDMember,
		sortOrders.member, sortOrders.currentIDMember) {
		if err := b.finishSchemaSpecAndOrder(); err != nil {
			return err
		}
	}
	if b.changed("format-version") {
		b.setCurrentSnapshot()
	}
	b.pruneSnapshotLog()
	b.appendToMetadataLog(previous)
	b.set("last-updated-ms", encodeInt(b.now))
	b.summary.UUID = b.text("table-uuid")
	return nil
}

func (b *builder) finishSchemaSpecAndOrder() error {
	if err := b.checkSchemaSpecAndOrder(); err != nil {
		return err
	}
	if err := b.checkPartitionNames(); err != nil {
		return err
	}
	if b.base.int("format-version") == 1 {
		return b.finishV1()
	}
	return nil
}

func (b *builder) appendToMetadataLog(previous string) {
	if previous == "" {
		return
	}
	const defaultLength = 100
	log, written := b.editList("metadata-log"), b.base.int("last-updated-ms")
	log.add(written, fmt.Appendf(nil, `{"timestamp-ms":%d,"metadata-file":%s}`, written, quote(previous)))
	length := max(1, intProperty(b.summary.Properties, previousVersionsMax, defaultLength))
	log.replace(log.entries[max(0, len(log.entries)-length):])
}
