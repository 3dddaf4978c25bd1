package metadata

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"icebroker/internal/fault"
)

const (
	mainBranch = "main"
	noSnapshot = -1
	// clockSkew is how far the times in a table's logs may run backwards before Java refuses to load it.
	clockSkew = int64(time.Minute / time.Millisecond)
)

var (
	snapshotRules = objectRules{
		required("snapshot-id", aLong), required("timestamp-ms", aCount), optional("parent-snapshot-id", aLong),
		optional("sequence-number", aCount), optional("manifest-list", aName), optional("manifests", anArrayOf(aName)),
		optional("summary", aStringMap), optional("schema-id", anInt), optional("first-row-id", aCount), optional("added-rows", aCount),
		optional("key-id", aString),
	}
	refRules = objectRules{
		required("snapshot-id", aLong), required("type", oneOf("branch", "tag")),
		optional("min-snapshots-to-keep", integer("a positive 32-bit integer", 32, 1)),
		optional("max-snapshot-age-ms", integer("a positive integer", 64, 1)),
		optional("max-ref-age-ms", integer("a positive integer", 64, 1)),
	}
)

func oneOf(words ...string) valueRule {
	return valueRule{strings.Join(words, " or "), func(raw []byte) bool {
		return slices.Contains(words, strings.ToLower(textOf(raw)))
	}}
}

func (d *Document) currentSnapshotID() (int64, bool) {
	if raw := d.get("current-snapshot-id"); raw != nil && intOf(raw) != noSnapshot {
		return intOf(raw), true
	}
	return noSnapshot, false
}

// storedRefs returns the refs, with the main branch that older files only imply.
func (d *Document) storedRefs() *rawObject {
	refs := objectOf(d.get("refs"))
	if head, exists := d.currentSnapshotID(); exists && !refs.has(mainBranch) {
		refs.put(mainBranch, fmt.Appendf(nil, `{"snapshot-id":%d,"type":"branch"}`, head))
	}
	return refs
}

func (b *builder) addSnapshot(args *rawObject) error {
	snapshot, err := snapshotRules.read("snapshot", args.get("snapshot"))
	if err != nil {
		return err
	}
	id, version := snapshot.int("snapshot-id"), b.int("format-version")
	switch {
	case id == noSnapshot:
		return illegalArgument("Invalid snapshot: the id %d stands for no snapshot", id)
	case !snapshot.has("manifest-list") && (version > 1 || !snapshot.has("manifests")):
		return illegalArgument("Invalid snapshot: manifest-list is missing")
	case b.editList("snapshots").has(id):
		return validationFailed("Snapshot already exists for id: %d", id)
	}
	if err := b.advanceSequence(snapshot, version); err != nil {
		return err
	}
	if version >= 3 {
		if err := b.advanceRowIDs(snapshot); err != nil {
			return err
		}
	}
	b.editList("snapshots").add(id, snapshot.encode())
	b.addedAt[id] = snapshot.int("timestamp-ms")
	return nil
}

// advanceSequence lets a snapshot with no parent reuse the last number: a table replace that raced one append.
func (b *builder) advanceSequence(snapshot *rawObject, version int64) error {
	sequence, last := snapshot.int("sequence-number"), b.int("last-sequence-number")
	switch {
	case version == 1 && sequence != 0:
		return illegalArgument("Sequence number must be 0 in v1: %d", sequence)
	case version == 1:
		return nil
	case sequence < last || sequence == last && snapshot.has("parent-snapshot-id"):
		return staleCommit("Cannot add snapshot with sequence number %d older than last sequence number %d", sequence, last)
	}
	b.set("last-sequence-number", encodeInt(sequence))
	return nil
}

func (b *builder) advanceRowIDs(snapshot *rawObject) error {
	first, added, next := snapshot.int("first-row-id"), snapshot.int("added-rows"), b.int("next-row-id")
	switch {
	case !snapshot.has("first-row-id"):
		return validationFailed("Cannot add a snapshot: first-row-id is null")
	case !snapshot.has("added-rows") || added > math.MaxInt64-first:
		return validationFailed("Cannot add a snapshot: added-rows is null or too large")
	case first < next:
		return staleCommit("Cannot add a snapshot, first-row-id is behind table next-row-id: %d < %d", first, next)
	}
	// Java counts from next, which hands out ids twice if the snapshot skipped some.
	b.set("next-row-id", encodeInt(first+added))
	return nil
}

func staleCommit(format string, args ...any) error {
	return fault.CommitFailed.New("Validation failed, please retry: "+format, args...)
}

func (b *builder) removeSnapshots(args *rawObject) error {
	for _, raw := range elementsOf(args.get("snapshot-ids")) {
		if id := intOf(raw); b.editList("snapshots").remove(id) {
			b.editList("statistics").remove(id)
			b.editList("partition-statistics").remove(id)
			b.removedSnapshots = true
		}
	}
	return nil
}

func (b *builder) removeDanglingRefs() {
	b.refs().removeIf(func(ref rawEntry[string]) bool {
		return !b.editList("snapshots").has(objectOf(ref.raw).int("snapshot-id"))
	})
}

func (b *builder) setRef(args *rawObject) error {
	name, id, isTag := args.text("ref-name"), args.int("snapshot-id"), strings.EqualFold(args.text("type"), "tag")
	switch {
	case !b.editList("snapshots").has(id):
		return validationFailed("Cannot set %s to unknown snapshot: %d", name, id)
	case isTag && name == mainBranch:
		return validationFailed("Cannot set main to a tag, it must be a branch")
	case isTag && (args.has("min-snapshots-to-keep") || args.has("max-snapshot-age-ms")):
		return illegalArgument("Tags do not support setting min-snapshots-to-keep or max-snapshot-age-ms")
	}
	ref := objectOf(b.refs().get(name))
	if !overwriteRef(ref, args) {
		return nil
	}
	b.refs().put(name, ref.encode())
	if name == mainBranch {
		return b.appendToSnapshotLog(id)
	}
	return nil
}

// overwriteRef sets the members that an update states, keeps unknown ones, and reports whether anything differed.
func overwriteRef(ref, args *rawObject) (changed bool) {
	for _, rule := range refRules {
		value := strings.ToLower(string(args.get(rule.name)))
		changed = changed || !strings.EqualFold(value, string(ref.get(rule.name)))
		if value == "" {
			ref.remove(rule.name)
		} else {
			ref.put(rule.name, []byte(value))
		}
	}
	return changed
}

func (b *builder) removeRef(args *rawObject) error {
	b.refs().remove(args.text("ref-name"))
	return nil
}

// appendToSnapshotLog records that a snapshot became current: a new one when it was made, an older one now.
func (b *builder) appendToSnapshotLog(id int64) error {
	at, isNew := b.addedAt[id]
	if !isNew {
		at = b.now
	}
	if at > b.now+clockSkew {
		return illegalArgument("Invalid update timestamp %d: before last snapshot log entry at %d; check the writer's clock", b.now, at)
	}
	log := b.editList("snapshot-log")
	if len(log.entries) > 0 {
		if last := objectOf(log.entries[len(log.entries)-1].raw).int("timestamp-ms"); at < last-clockSkew {
			return illegalArgument("Invalid snapshot timestamp %d: before last snapshot log entry at %d; check the writer's clock", at, last)
		}
	}
	log.add(id, fmt.Appendf(nil, `{"timestamp-ms":%d,"snapshot-id":%d}`, at, id))
	return nil
}

// setCurrentSnapshot follows the main branch. For no snapshot, older readers need -1 and v3 forbids it.
func (b *builder) setCurrentSnapshot() {
	switch main := b.refs().get(mainBranch); {
	case main != nil:
		b.set("current-snapshot-id", encodeInt(objectOf(main).int("snapshot-id")))
	case b.int("format-version") < 3:
		b.set("current-snapshot-id", encodeInt(noSnapshot))
	default:
		b.members.remove("current-snapshot-id")
		b.assigned["current-snapshot-id"] = true
	}
}

// pruneSnapshotLog drops snapshots that were current only inside this commit. It also drops all history up to a
// removed snapshot, since time travel would read a gap as the snapshot before it.
func (b *builder) pruneSnapshotLog() {
	log := b.editList("snapshot-log")
	head, _ := b.currentSnapshotID()
	known := len(b.base.list("snapshot-log").entries)
	fresh := slices.DeleteFunc(log.entries[known:], func(e rawEntry[int64]) bool {
		_, isNew := b.addedAt[e.key]
		return isNew && e.key != head && b.editList("snapshots").has(e.key)
	})
	log.replace(log.entries[:known+len(fresh)])
	if b.removedSnapshots {
		log.replace(sinceLastGap(log.entries, b.editList("snapshots")))
	}
}

func sinceLastGap(log []rawEntry[int64], known *rawList) []rawEntry[int64] {
	for i, e := range slices.Backward(log) {
		if !known.has(e.key) {
			return log[i+1:]
		}
	}
	return log
}

// RefsOnly returns a table's JSON without the snapshots that no branch or tag points at. It takes any format version.
func RefsOnly(doc []byte) ([]byte, error) {
	d, err := indexDocument(doc)
	if err != nil {
		return nil, err
	}
	wanted := map[int64]bool{}
	for _, ref := range d.storedRefs().entries {
		wanted[objectOf(ref.raw).int("snapshot-id")] = true
	}
	snapshots := d.list("snapshots")
	all := len(snapshots.entries)
	if snapshots.removeIf(func(e rawEntry[int64]) bool { return !wanted[e.key] }); len(snapshots.entries) == all {
		return doc, nil
	}
	err = d.render()
	return d.json, err
}
