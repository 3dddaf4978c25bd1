package backendtest

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

func testCommits(f *fixture) {
	id := f.id("t")
	created := f.create(table, id)
	committed := f.commit(id, created.appendTo("main", bigID))
	f.NotEqual(created.MetadataLocation, committed.MetadataLocation)
	f.Equal([]int64{bigID}, committed.snapshotIDs())

	_, err := f.backend.Commit(f.ctx, table, id, created.appendTo("main", 2))
	f.ErrorIs(err, fault.CommitFailed)
	loaded := f.load(table, id)
	f.Equal(committed.MetadataLocation, loaded.MetadataLocation)
	f.Equal(bigID, loaded.Refs["main"].ID)
	f.appended(f.commit(id, loaded.appendTo("main", 2)), bigID, 2)
}

// Writers on different branches break no requirement, but must still be told to retry.
func testStaleSequenceNumber(f *fixture) {
	id := f.id("t")
	base := f.commit(id, f.create(table, id).appendTo("main", 1))
	f.commit(id, base.appendTo("x", 2))
	_, err := f.backend.Commit(f.ctx, table, id, base.appendTo("y", 3))
	f.ErrorIs(err, fault.CommitFailed)
	f.ElementsMatch([]int64{1, 2}, f.load(table, id).snapshotIDs())
}

func testResentCommit(f *fixture) {
	id := f.id("t")
	commit := f.create(table, id).appendTo("main", 1)
	first := f.commit(id, commit)
	f.Equal([]int64{1}, f.commit(id, commit).snapshotIDs())

	f.commit(id, first.appendTo("main", 2))
	// Only the history shows that the first append has landed. Without one, it must at least not land again.
	_, err := f.backend.Commit(f.ctx, table, id, commit)
	f.Equal(f.has(History), err == nil, "got %v", err)
	loaded := f.load(table, id)
	f.appended(loaded, 1, 2)
	f.Equal(int64(2), loaded.Refs["main"].ID)
}

func testResentSchemaChange(f *fixture) {
	id := f.id("t")
	created := f.create(table, id)
	addColumn := func(name string) *metadata.Commit {
		return parseCommit(fmt.Sprintf(`{"requirements":[{"type":"assert-table-uuid","uuid":%q},
			{"type":"assert-last-assigned-field-id","last-assigned-field-id":1},{"type":"assert-current-schema-id","current-schema-id":0}],
			"updates":[{"action":"add-schema","last-column-id":2,"schema":{"type":"struct","schema-id":1,"fields":[
				{"id":1,"name":"id","required":false,"type":"long"},{"id":2,"name":%q,"required":false,"type":"string"}]}},
			{"action":"set-current-schema","schema-id":-1}]}`, created.UUID, name))
	}
	first := f.commit(id, addColumn("note"))
	f.Equal(first.MetadataLocation, f.commit(id, addColumn("note")).MetadataLocation)
	_, err := f.backend.Commit(f.ctx, table, id, addColumn("rival"))
	f.ErrorIs(err, fault.CommitFailed)
}

// Only the target was authorized, whatever the body names.
func testCommitIgnoresItsIdentifier(f *fixture) {
	target, other := f.id("target"), f.id("other")
	f.create(table, target)
	untouched := f.create(table, other)
	misnamed := func(colour string) string {
		return `{"identifier":{"namespace":["` + f.namespace[0] + `"],"name":"other"},` + string(setColour(colour).Body[1:])
	}
	f.commit(target, parseCommit(misnamed("blue")))
	f.Equal("blue", f.load(table, target).Properties["colour"])
	f.NoError(f.backend.CommitAll(f.ctx, []backends.TableChange{{Ident: target, Commit: parseCommit(misnamed("green"))}}))
	f.Equal("green", f.load(table, target).Properties["colour"])
	f.Equal(untouched.MetadataLocation, f.load(table, other).MetadataLocation)
}

func testConcurrentAppenders(f *fixture) {
	id := f.id("t")
	f.create(table, id)
	var writers errgroup.Group
	writers.SetLimit(4)
	var acknowledged []int64
	for snapshot := int64(1); snapshot <= 16; snapshot++ {
		acknowledged = append(acknowledged, snapshot)
		writers.Go(func() error { return f.appendUntilAccepted(id, snapshot) })
	}
	f.NoError(writers.Wait())
	loaded := f.load(table, id)
	f.EqualValues(len(acknowledged), loaded.LastSequence)
	if f.has(History) {
		f.ElementsMatch(acknowledged, loaded.snapshotIDs())
	}
}

func (f *fixture) appendUntilAccepted(id model.Ident, snapshot int64) (err error) {
	for range 200 {
		var base state
		if base, err = readState(f.backend.Load(f.ctx, table, id, backends.LoadOptions{})); err != nil {
			return err
		}
		if _, err = f.backend.Commit(f.ctx, table, id, base.appendTo("main", snapshot)); !errors.Is(err, fault.CommitFailed) {
			break
		}
	}
	return err
}

func testUnknownFields(f *fixture) {
	const unknown = `"from-the-future":{"n":9007199254740993}`
	id := f.id("t")
	body := f.create(table, id).appendBody("main", 1)
	f.commit(id, parseCommit(strings.Replace(body, `"summary"`, unknown+`,"summary"`, 1)))
	f.commit(id, setColour("blue"))
	f.Contains(string(f.load(table, id).Metadata), unknown)
}

func testTransactions(f *fixture) {
	a, b := f.id("a"), f.id("b")
	baseA, baseB := f.create(table, a), f.create(table, b)
	both := []backends.TableChange{{Ident: a, Commit: baseA.appendTo("main", 1)}, {Ident: b, Commit: baseB.appendTo("main", 2)}}
	err := f.backend.CommitAll(f.ctx, both)
	if !f.has(Transactions) {
		f.True(fault.IsRefusal(err), "got %v", err)
		f.Empty(f.load(table, a).Snapshots)
		return
	}
	f.NoError(err)
	f.NoError(f.backend.CommitAll(f.ctx, both), "resent")

	half := []backends.TableChange{{Ident: a, Commit: f.load(table, a).appendTo("main", 3)}, {Ident: b, Commit: baseB.appendTo("main", 4)}}
	f.ErrorIs(f.backend.CommitAll(f.ctx, half), fault.CommitFailed)
	half[1] = backends.TableChange{Ident: f.id("missing"), Commit: setColour("blue")}
	f.Equal(model.Missing(table, half[1].Ident), f.backend.CommitAll(f.ctx, half))
	f.Equal([]int64{1}, f.load(table, a).snapshotIDs())
	f.Equal([]int64{2}, f.load(table, b).snapshotIDs())
}
