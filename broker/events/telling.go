package events

import (
	"cmp"
	"crypto/rand"
	"slices"

	"icebroker/broker/changes"
	"icebroker/broker/history"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

const (
	// With these an event stays below Kafka's default limit of 1 MB, even if JSON escapes every byte of its summary.
	maxSummarySize, maxSchemaSize = 32 << 10, 256 << 10
	// maxMissed bounds the snapshots that are told of one table at once, when they were committed behind the broker's back.
	maxMissed = 1000
)

// state is what the events so far have said of a table or view.
type state struct {
	UUID     string          `json:"uuid"`
	Version  history.Version `json:"version"`
	SchemaID int64           `json:"schema-id"`
	// Newest is the place of the newest snapshot.
	Newest place `json:"newest"`
}

// place orders a table's snapshots. Format version 1 has no sequence numbers.
type place struct {
	Sequence    int64 `json:"sequence"`
	TimestampMS int64 `json:"timestamp-ms"`
}

func placeOf(s metadata.SnapshotHeader) place { return place{s.Sequence, s.TimestampMS} }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.Sequence, other.Sequence), cmp.Compare(p.TimestampMS, other.TimestampMS))
}

func stateOf(version *history.Version, doc *metadata.Document) *state {
	if doc == nil {
		return nil
	}
	s := &state{UUID: doc.Summary().UUID, Version: *version, SchemaID: doc.SchemaID()}
	for _, snapshot := range doc.SnapshotHeaders() {
		if placeOf(snapshot).compare(s.Newest) > 0 {
			s.Newest = placeOf(snapshot)
		}
	}
	return s
}

// telling makes the events of one change. Those of changes that the broker has missed come first.
type telling struct {
	*draft
	changes.Change
	origin Origin
	// from is the head of the change's object, and to that of its new name.
	from, to *head
}

func (t *telling) isFederated(on model.Securable) bool {
	return t.directory.Catalogs[on.Catalog].Connection != nil
}

func (t *telling) tell() {
	if t.Effect == history.Created || t.Effect == history.Committed {
		t.tellArrival()
		if t.from.Vacant, t.from.State = false, nil; t.isFederated(t.Securable) {
			t.from.State = stateOf(t.After, t.New)
		}
		return
	}
	// A move may be told twice, and then finds its own vacancy.
	arrived := t.from.Vacant && t.Effect != history.Moved && t.isFederated(t.Securable)
	if known := t.from.State; t.Old != nil && (arrived || known != nil && known.Version != *t.Before) {
		missed := &telling{draft: t.draft, from: t.from, Change: changes.Change{
			New: t.Old, Subject: history.Subject{Securable: t.Securable, UUID: t.UUID, Effect: history.Committed, After: t.Before},
		}}
		missed.tell()
	}
	data, heads := t.data(true), []*head{t.from}
	if data.UUID == "" && t.from.State != nil {
		data.UUID = t.from.State.UUID
	}
	if t.to != nil {
		if t.to.Vacant, t.to.State, heads = false, nil, append(heads, t.to); t.isFederated(*t.To) && t.After != nil {
			t.to.State = stateOf(t.After, cmp.Or(t.New, t.Old))
		}
	}
	t.add(newEvent(rand.Text(), string(t.Kind)+"."+string(t.Effect), data), heads...)
	if t.from != t.to {
		t.from.Vacant, t.from.State = true, nil
	}
}

// data describes the change, as the request's own or as something that came before it.
func (t *telling) data(own bool) Data {
	data := Data{Realm: t.realm, Object: &t.Securable, UUID: t.UUID, Observed: !own || t.origin == Origin{}}
	if own {
		data.Origin, data.To, data.Before, data.After = t.origin, t.To, t.Before, t.After
	}
	return data
}

func (t *telling) emit(id, what string, data Data) {
	t.add(newEvent(id, string(t.Kind)+"."+what, data), t.from)
}

func (t *telling) tellArrival() {
	known := t.from.State
	if known != nil && known.UUID == t.UUID && t.After.MetadataFile != "" && known.Version == *t.After {
		return // nothing has changed, or this is a resend
	}
	replaced := known != nil && t.UUID != "" && known.UUID != t.UUID
	if replaced {
		// Registering another table over this one is the request's own doing.
		gone := t.data(t.Old != nil && t.Old.Summary().UUID == known.UUID)
		gone.UUID, gone.Before, gone.After = known.UUID, &known.Version, nil
		t.emit(rand.Text(), string(history.Dropped), gone)
		known = nil
	}
	if t.Effect == history.Created || replaced || t.from.Vacant {
		if t.Effect == history.Created || t.origin == (Origin{}) {
			t.tellCreation(t.data(true))
			return
		}
		// The table is told as the request found it.
		found, data := *t, t.data(false)
		found.New, data.After = cmp.Or(t.Old, t.New), t.Before
		found.tellCreation(data)
	}
	t.tellCommit(known)
}

func (t *telling) tellCreation(data Data) {
	t.emit(rand.Text(), string(history.Created), t.withSchema(t.withCurrentSnapshot(data)))
}

func (t *telling) tellCommit(known *state) {
	if t.New == nil {
		t.emit(rand.Text(), string(history.Committed), t.data(true))
		return
	}
	own, untold := t.addedSnapshots(known)
	schemaID := t.New.SchemaID()
	ownSchema := t.Old != nil && t.Old.SchemaID() != schemaID ||
		t.Commit != nil && slices.Contains(t.Commit.Actions(), "set-current-schema") && (known == nil || known.SchemaID != schemaID)
	missedSchema := !ownSchema && known != nil && known.SchemaID != schemaID
	if missedSchema {
		t.emit(rand.Text(), "schema-changed", t.withSchema(t.data(t.origin == Origin{})))
	}
	// A resent commit may be older than some that were missed, and then keeps its place among them.
	all := append(untold, slices.DeleteFunc(slices.Clone(own), func(id int64) bool { return slices.Contains(untold, id) })...)
	first := slices.IndexFunc(all, func(id int64) bool { return slices.Contains(own, id) })
	if first < 0 {
		first = len(all)
	}
	for _, id := range all[:first] {
		t.emitSnapshot(id, false)
	}
	if ownSchema {
		t.emit(rand.Text(), "schema-changed", t.withSchema(t.data(true)))
	}
	for _, id := range all[first:] {
		t.emitSnapshot(id, slices.Contains(own, id))
	}
	if len(own) == 0 {
		t.emit(rand.Text(), string(history.Committed), t.data(true))
	}
}

// addedSnapshots returns the ids of those that the change added, and of all that no event has told yet, oldest first.
func (t *telling) addedSnapshots(known *state) (own, untold []int64) {
	switch {
	case t.Old != nil:
		own = t.New.SnapshotsNotIn(t.Old)
	case t.Commit != nil:
		own = t.Commit.AddedSnapshotIDs()
	case known == nil && t.After.SnapshotID != 0 && (t.Before == nil || t.Before.SnapshotID != t.After.SnapshotID):
		own = []int64{t.After.SnapshotID}
	}
	if known == nil {
		return own, nil
	}
	newer := slices.DeleteFunc(t.New.SnapshotHeaders(), func(s metadata.SnapshotHeader) bool { return placeOf(s).compare(known.Newest) <= 0 })
	slices.SortStableFunc(newer, func(a, b metadata.SnapshotHeader) int { return placeOf(a).compare(placeOf(b)) })
	for _, snapshot := range newer[max(0, len(newer)-maxMissed):] {
		untold = append(untold, snapshot.ID)
	}
	if t.Old == nil && t.Commit == nil && len(untold) > 0 {
		own = []int64{untold[len(untold)-1]}
	}
	return own, untold
}

// emitSnapshot gives the event an id that is the same whether a request made the snapshot or it was observed.
func (t *telling) emitSnapshot(id int64, own bool) {
	t.emit(digest(t.directory.Catalogs[t.Catalog].ID, t.UUID, id), string(history.Committed), t.withSnapshot(t.data(own), id))
}

func (t *telling) withCurrentSnapshot(data Data) Data {
	if data.After == nil || data.After.SnapshotID == 0 || t.New == nil {
		return data
	}
	return t.withSnapshot(data, data.After.SnapshotID)
}

func (t *telling) withSnapshot(data Data, id int64) Data {
	header, summary := t.New.DescribeSnapshot(id)
	if model.PropertiesSize(summary) > maxSummarySize {
		summary, data.Truncated = nil, true
	}
	data.Snapshot = &Snapshot{id, header.ParentID, header.Sequence, header.TimestampMS, summary}
	return data
}

func (t *telling) withSchema(data Data) Data {
	if t.New != nil {
		if data.Schema = t.New.SchemaJSON(); len(data.Schema) > maxSchemaSize {
			data.Schema, data.Truncated = nil, true
		}
	}
	return data
}
