package backendtest

import (
	"fmt"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func testTables(f *fixture) {
	id := f.id("t")
	f.absent(table, id)
	f.False(f.occupied(id))

	created := f.create(table, id)
	loaded := f.load(table, id)
	f.NotEmpty(loaded.MetadataLocation)
	f.Equal(created.MetadataLocation, loaded.MetadataLocation)
	f.Equal(created.UUID, loaded.UUID)
	f.Equal("red", loaded.Properties["colour"])
	summary, err := loaded.Summary()
	f.NoError(err)
	f.Equal(loaded.UUID, summary.UUID)
	f.Equal(loaded.Location, summary.Location)
	f.NoError(f.backend.Exists(f.ctx, table, id))
	f.True(f.occupied(id))
	f.absent(view, id)

	_, err = f.tryCreate(table, id, false)
	f.ErrorIs(err, fault.AlreadyExists)
	f.Equal(created.UUID, f.load(table, id).UUID)

	f.NoError(f.backend.Drop(f.ctx, table, id, false))
	f.absent(table, id)
	f.Empty(f.list(table, f.namespace))
	f.Equal(model.Missing(table, id), f.backend.Drop(f.ctx, table, id, false))
	_, err = f.backend.Commit(f.ctx, table, id, setColour("blue"))
	f.Equal(model.Missing(table, id), err)

	again := f.create(table, id)
	f.NotEqual(created.UUID, again.UUID)
	f.Equal(again.UUID, f.load(table, id).UUID)
}

// finishStaged is the commit with which Java ends a CREATE TABLE AS SELECT.
func finishStaged(staged state, snapshot int64) string {
	return fmt.Sprintf(`{"requirements":[{"type":"assert-create"}],"updates":[
		{"action":"assign-uuid","uuid":%q},{"action":"upgrade-format-version","format-version":2},
		{"action":"add-schema","schema":%s,"last-column-id":1},{"action":"set-current-schema","schema-id":-1},
		{"action":"add-spec","spec":{"spec-id":0,"fields":[]}},{"action":"set-default-spec","spec-id":-1},
		{"action":"add-sort-order","sort-order":{"order-id":0,"fields":[]}},{"action":"set-default-sort-order","sort-order-id":-1},
		{"action":"set-location","location":%q},%s]}`, staged.UUID, schema, staged.Location, staged.appendUpdates("main", snapshot))
}

func testStagedCreate(f *fixture) {
	id := f.id("t")
	staged, rival := f.state(f.tryCreate(table, id, true)), f.state(f.tryCreate(table, id, true))
	f.Empty(staged.MetadataLocation)
	f.Empty(staged.ETag)
	f.absent(table, id)
	f.Empty(f.list(table, f.namespace))

	commit := parseCommit(finishStaged(staged, 1))
	f.commit(id, commit)
	_, err := f.backend.Commit(f.ctx, table, id, parseCommit(finishStaged(rival, 2)))
	f.Error(err)
	f.Equal(fault.CommitFailed.Status, fault.From(err).Kind.Status, err)
	f.commit(id, commit) // resent

	loaded := f.load(table, id)
	f.Equal(staged.UUID, loaded.UUID)
	f.Equal(staged.Location, loaded.Location)
	f.Equal([]int64{1}, loaded.snapshotIDs())
}

func (f *fixture) requireDestinationTaken(err error, from, to model.Ident, holder model.Kind) {
	f.ErrorIs(err, fault.AlreadyExists)
	f.Equal(backends.DestinationTakenError{From: from, To: to, Holder: holder}, err)
	title := map[model.Kind]string{table: "Table", view: "View"}[holder]
	f.Equal(fmt.Sprintf("Cannot rename %s to %s. %s already exists", from, to, title), fault.From(err).Message)
}

func testRename(f *fixture) {
	from, taken := f.id("from"), f.id("taken")
	to := model.Ident{Namespace: f.createNamespace(model.Namespace{randomName()}), Name: "to"}
	created, other := f.create(table, from), f.create(table, taken)

	f.requireDestinationTaken(f.backend.Rename(f.ctx, table, from, taken), from, taken, table)
	f.Equal(other.UUID, f.load(table, taken).UUID)
	nowhere := model.Ident{Namespace: model.Namespace{randomName()}, Name: "to"}
	if f.has(RenameAcross) {
		f.Equal(model.MissingNamespace(nowhere.Namespace), f.backend.Rename(f.ctx, table, from, nowhere))
	} else {
		f.ErrorIs(f.backend.Rename(f.ctx, table, from, to), fault.Unsupported)
		to = f.id("to")
	}

	f.NoError(f.backend.Rename(f.ctx, table, from, to))
	f.absent(table, from)
	f.Equal(created.MetadataLocation, f.load(table, to).MetadataLocation)
	f.Equal([]int64{1}, f.commit(to, created.appendTo("main", 1)).snapshotIDs())
	f.Equal(model.Missing(table, from), f.backend.Rename(f.ctx, table, from, f.id("elsewhere")))
}

func (f *fixture) register(id model.Ident, s state, overwrite bool) (*backends.Object, error) {
	return f.backend.Register(f.ctx, table, id, backends.RegisterRequest{MetadataLocation: s.MetadataLocation, Metadata: s.Metadata, Overwrite: overwrite})
}

func testRegister(f *fixture) {
	old, id, taken := f.id("old"), f.id("new"), f.id("taken")
	dropped := f.commit(old, f.create(table, old).appendTo("main", 1))
	f.NoError(f.backend.Drop(f.ctx, table, old, false))
	f.create(table, taken)
	_, err := f.register(taken, dropped, false)
	f.ErrorIs(err, fault.AlreadyExists)

	f.Equal(dropped.UUID, f.state(f.register(id, dropped, false)).UUID)
	loaded := f.load(table, id)
	f.Equal(dropped.MetadataLocation, loaded.MetadataLocation)
	f.appended(f.commit(id, loaded.appendTo("main", 2)), 1, 2)
}

func testOverwrite(f *fixture) {
	id := f.id("t")
	earlier := f.commit(id, f.create(table, id).appendTo("main", 1))
	f.commit(id, earlier.appendTo("main", 2))
	f.state(f.register(id, earlier, true))
	f.Equal([]int64{1}, f.load(table, id).snapshotIDs())
}

func testUnregister(f *fixture) {
	id := f.id("t")
	last := f.commit(id, f.create(table, id).appendTo("main", 1))
	left := f.state(f.backend.Unregister(f.ctx, id))
	f.Equal(last.MetadataLocation, left.MetadataLocation)
	f.Equal([]int64{1}, left.snapshotIDs())
	f.absent(table, id)
	_, err := f.backend.Unregister(f.ctx, id)
	f.Equal(model.Missing(table, id), err)
}

func testRefsOnly(f *fixture) {
	id := f.id("t")
	s := f.commit(id, f.create(table, id).appendTo("main", 1))
	s = f.commit(id, s.appendTo("side", 2))
	f.commit(id, s.appendTo("main", 3))

	all, refs := f.load(table, id), f.state(f.backend.Load(f.ctx, table, id, backends.LoadOptions{RefsOnly: true}))
	f.ElementsMatch([]int64{2, 3}, refs.snapshotIDs())
	f.Equal(all.MetadataLocation, refs.MetadataLocation)
	f.NotEqual(all.ETag, refs.ETag)
	f.ElementsMatch([]int64{1, 2, 3}, f.load(table, id).snapshotIDs())
	f.ElementsMatch([]int64{1, 2, 3, 4}, f.commit(id, refs.appendTo("main", 4)).snapshotIDs())
}

func testETags(f *fixture) {
	id := f.id("t")
	f.create(table, id)
	first := f.load(table, id).ETag
	f.Regexp(`^[!#-~]+$`, first)
	f.Equal(first, f.load(table, id).ETag)
	f.NotEqual(first, f.commit(id, setColour("blue")).ETag)
	second := f.load(table, id).ETag
	f.NotEqual(first, second)

	f.NoError(f.backend.Drop(f.ctx, table, id, false))
	f.create(table, id)
	f.NotContains([]string{first, second}, f.load(table, id).ETag)
}
