package policy

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/internal/seal"
	"icebroker/internal/store"
	"icebroker/policy/directory"
)

type countingStore struct {
	store.Store
	gets, lists, applies atomic.Int64
}

func (s *countingStore) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.gets.Add(1)
	return s.Store.Get(ctx, key)
}

func (s *countingStore) List(ctx context.Context, selection store.Range) ([]store.Record, error) {
	s.lists.Add(1)
	return s.Store.List(ctx, selection)
}

func (s *countingStore) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	s.applies.Add(1)
	return s.Store.Apply(ctx, batch)
}

func TestAnotherReplicaSeesEveryChangeAtOnce(t *testing.T) {
	one := newFixture(t)
	two := replica(t, one.options.Store, testKey)
	one.user("ann", "TABLE_READ_DATA table lake.a.t", "TABLE_LIST table lake.a.u")
	one.edit(func(d *model.Directory) {
		d.Settings = &model.RealmSettings{Owner: "file"}
		d.Moves["m"] = &model.Move{From: object("table lake.a.t"), DeadlineMS: 1 << 60}
		d.Sources["file"] = &model.Source{Digests: []string{"abc"}}
	})
	assert.Equal(t, one.directory(), two.directory())

	token := one.token("ann", "")
	assert.Equal(t, "ok", two.outcome(two.caller(token), LoadTable, "table lake.a.t"))
	one.edit(func(d *model.Directory) {
		delete(d.Grants, model.NewGrant("ann", "TABLE_READ_DATA", object("table lake.a.t")))
	})
	assert.Equal(t, "NoSuchTable", two.outcome(two.caller(token), LoadTable, "table lake.a.t"))
}

func TestARequestReadsOneRecordAndANoOpWritesNone(t *testing.T) {
	db := &countingStore{Store: newFixture(t).options.Store}
	f := replica(t, db, testKey)
	f.user("ann", "TABLE_READ_DATA table legacy.DB.T")
	token, gets, applies := f.token("ann", ""), db.gets.Load(), db.applies.Load()
	assert.Equal(t, "ok", f.outcome(f.caller(token), LoadTable, "table legacy.db.t"), "Hive's names are folded")
	assert.Equal(t, gets+1, db.gets.Load())
	assert.EqualValues(t, 1, db.lists.Load(), "a writer does not read its own change back")

	f.edit(func(d *model.Directory) { addRole(d, "ann", "TABLE_READ_DATA table legacy.Db.t") })
	assert.Equal(t, applies, db.applies.Load())
}

func TestACatalogThatIsMadeAgainInheritsNoGrant(t *testing.T) {
	f := newFixture(t)
	f.user("ann", "TABLE_READ_DATA table lake.a.t")
	old := f.directory().Catalogs["lake"]
	f.edit(func(d *model.Directory) { delete(d.Catalogs, "lake") })
	f.edit(func(d *model.Directory) { d.Catalogs["lake"] = old })
	assert.Equal(t, "Forbidden", f.outcome(f.caller(f.token("ann", "")), LoadTable, "table lake.a.t"), "a new catalog inherits nothing")
}

func TestResealRetiresAKey(t *testing.T) {
	const newKey = "0123456789abcdef-second"
	f := newFixture(t)
	db, token := f.options.Store, f.token("root", "")
	_, err := replica(t, db, newKey).Directory(t.Context(), "")
	require.ErrorIs(t, err, seal.ErrCannotOpen)

	both := replica(t, db, newKey, testKey)
	both.caller(token)
	require.NoError(t, both.Reseal(t.Context()))
	alone := replica(t, db, newKey)
	assert.Equal(t, "lake", alone.directory().Catalogs["lake"].Name)
	page, err := alone.Changes(t.Context(), "", directory.ChangeQuery{})
	require.NoError(t, err)
	assert.Len(t, page.Changes, 1)
	alone.rejects(token)
}
