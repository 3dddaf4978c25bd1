package metadata

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"icebroker/internal/fault"
)

// Outcome is Document.Outcome for metadata of any format version.
func Outcome(doc []byte, c *Commit) (landed bool, err error) {
	d, err := indexDocument(doc)
	if err != nil {
		return false, err
	}
	return d.Outcome(c)
}

// IsTraceable reports whether a table's metadata can show that the commit was applied.
func (c *Commit) IsTraceable() bool {
	return c.Creates() || slices.ContainsFunc(c.updates, hasName("add-snapshot")) || slices.ContainsFunc(c.updates, changesLayout)
}

// Outcome tells whether a commit is a resend of one that was applied. The proof is the snapshots that it adds, the UUID
// of a table that it creates, or the layout that it sets. If snapshots are there but the rest of the commit is not in effect,
// the error is fault.StateUnknown: refusing the commit would make its sender delete files that the table uses.
func (d *Document) Outcome(c *Commit) (landed bool, err error) {
	isOwnTable := c.Creates() && c.AssignedUUID() != "" && strings.EqualFold(c.AssignedUUID(), d.summary.UUID)
	added := c.survivingSnapshots()
	if len(added) == 0 && !isOwnTable {
		return d.hasLayoutOf(c), nil
	}
	trial, found := newBuilder(d, time.Time{}), 0
	for id, snapshot := range added {
		if stored := trial.editList("snapshots").get(id); stored != nil && sameManifests(objectOf(stored), snapshot) {
			found++
		}
	}
	switch {
	case found == len(added) && trial.refUpdatesTookEffect(c) && trial.otherUpdatesInEffect(c):
		return true, nil
	case found > 0 || trial.hasChildOfExpired(added):
		return false, fault.StateUnknown.New(
			"The table has, or had, this commit's snapshot, but not all of its changes are in effect; load the table to check")
	}
	return false, nil
}

// changesLayout reports whether an update changes the schema, the partitioning or the sort order.
func changesLayout(update commitItem) bool {
	return slices.Contains([]string{"add-schema", "set-current-schema", "add-spec", "set-default-spec", "add-sort-order", "set-default-sort-order"}, update.name)
}

func assertsLayout(requirement commitItem) bool {
	return slices.Contains([]string{
		"assert-current-schema-id", "assert-last-assigned-field-id", "assert-default-spec-id", "assert-last-assigned-partition-id", "assert-default-sort-order-id",
	}, requirement.name)
}

// hasLayoutOf reports whether the layout has moved on from the one that the commit requires, to exactly what the commit
// would make of it. Its other requirements must still hold, since it did not break them itself.
func (d *Document) hasLayoutOf(c *Commit) bool {
	if !slices.ContainsFunc(c.updates, changesLayout) || slices.ContainsFunc(c.updates, changesRef) {
		return false
	}
	trial := newBuilder(d, time.Time{})
	others := slices.DeleteFunc(slices.Clone(c.requirements), assertsLayout)
	return trial.checkRequirements(c.requirements) != nil && trial.checkRequirements(others) == nil && trial.otherUpdatesInEffect(c)
}

// InEffect reports whether a commit that adds no snapshot would change nothing now, whatever its requirements say.
func (d *Document) InEffect(c *Commit) bool {
	trial := newBuilder(d, time.Time{})
	return len(c.survivingSnapshots()) == 0 && trial.refUpdatesTookEffect(c) && trial.otherUpdatesInEffect(c)
}

// StillShows reports whether a commit that is known to have been sent before has left its mark on this very table. A
// schema that added a column counts even if another has replaced it, because no later commit can assign the same ids.
// A ref counts only as it is now: refs come back to earlier states, so the same text may be a new commit that lost a race.
func (d *Document) StillShows(c *Commit) bool {
	identity := slices.DeleteFunc(slices.Clone(c.requirements), func(item commitItem) bool { return assertsLayout(item) || item.name == "assert-ref-snapshot-id" })
	if newBuilder(d, time.Time{}).checkRequirements(identity) != nil {
		return false
	}
	if c.addsColumn() {
		c = &Commit{updates: slices.DeleteFunc(slices.Clone(c.updates), hasName("set-current-schema"))}
	}
	return d.InEffect(c) && newBuilder(d, time.Time{}).hasRefsOf(c)
}

func (c *Commit) addsColumn() bool {
	asserted, added := slices.IndexFunc(c.requirements, hasName("assert-last-assigned-field-id")), slices.IndexFunc(c.updates, hasName("add-schema"))
	if asserted < 0 || added < 0 {
		return false
	}
	schema, err := unmarshal[Schema]("schema", c.updates[added].args.get("schema"))
	if err != nil {
		return false
	}
	columns, err := indexColumns(schema)
	return err == nil && columns.highestID > c.requirements[asserted].args.int("last-assigned-field-id")
}

// survivingSnapshots returns the snapshots that the commit adds and does not remove again.
func (c *Commit) survivingSnapshots() map[int64]*rawObject {
	added := map[int64]*rawObject{}
	for _, update := range c.updates {
		switch update.name {
		case "add-snapshot":
			snapshot := objectOf(update.args.get("snapshot"))
			added[snapshot.int("snapshot-id")] = snapshot
		case "remove-snapshots":
			for _, id := range elementsOf(update.args.get("snapshot-ids")) {
				delete(added, intOf(id))
			}
		}
	}
	return added
}

func sameManifests(a, b *rawObject) bool {
	return a.text("manifest-list") == b.text("manifest-list") &&
		slices.Equal(textsOf(a.get("manifests")), textsOf(b.get("manifests")))
}

// refUpdatesTookEffect reports whether each ref is, or has been, where the commit leaves it.
func (b *builder) refUpdatesTookEffect(c *Commit) bool {
	return b.everyRef(c, func(name string, args *rawObject) bool { return b.refIsOrWasAt(name, args.int("snapshot-id")) })
}

// hasRefsOf reports whether each ref is exactly as the commit leaves it.
func (b *builder) hasRefsOf(c *Commit) bool {
	return b.everyRef(c, func(name string, args *rawObject) bool { return !overwriteRef(objectOf(b.refs().get(name)), args) })
}

// everyRef reports whether the refs that the commit removes are gone, and its last update of each other one passes a test.
func (b *builder) everyRef(c *Commit, isSet func(name string, args *rawObject) bool) bool {
	seen := map[string]bool{}
	for _, update := range slices.Backward(c.updates) {
		name := update.args.text("ref-name")
		if !changesRef(update) || seen[name] {
			continue
		}
		seen[name] = true
		if update.name == "remove-snapshot-ref" && b.refs().has(name) || update.name == "set-snapshot-ref" && !isSet(name, update.args) {
			return false
		}
	}
	return true
}

func changesRef(item commitItem) bool {
	return item.name == "set-snapshot-ref" || item.name == "remove-snapshot-ref"
}

func (b *builder) refIsOrWasAt(name string, id int64) bool {
	if name == mainBranch && b.editList("snapshot-log").has(id) {
		return true
	}
	snapshots := b.editList("snapshots")
	at := objectOf(b.refs().get(name)).get("snapshot-id")
	for range len(snapshots.entries) { // bounded, because parents could form a cycle
		if at == nil || intOf(at) == id {
			break
		}
		at = objectOf(snapshots.get(intOf(at))).get("parent-snapshot-id")
	}
	return at != nil && intOf(at) == id
}

// otherUpdatesInEffect reports whether the commit's other updates would change nothing now.
func (b *builder) otherUpdatesInEffect(c *Commit) bool {
	rest := slices.DeleteFunc(slices.Clone(c.updates), func(item commitItem) bool {
		outdated := item.name == "upgrade-format-version" && item.args.int("format-version") < b.int("format-version")
		return item.name == "add-snapshot" || changesRef(item) || outdated
	})
	if b.applyUpdates(rest) != nil {
		return false
	}
	b.writeBackOpenedObjects()
	return !b.changed()
}

// hasChildOfExpired reports whether a stored snapshot has one of the added ones as its parent, although that one is
// not stored. Then the commit was applied and its snapshot has expired since. Its data files may still be in use.
func (b *builder) hasChildOfExpired(added map[int64]*rawObject) bool {
	const member = `"parent-snapshot-id"`
	for _, e := range b.base.list("snapshots").entries {
		_, rest, _ := bytes.Cut(e.raw, []byte(member))
		rest = bytes.TrimLeft(rest, ": \t\r\n")
		digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "-0123456789"))]
		if parent := intOf(digits); len(digits) > 0 && added[parent] != nil && !b.editList("snapshots").has(parent) {
			return true
		}
	}
	return false
}
