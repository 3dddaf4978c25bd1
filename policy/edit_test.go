package policy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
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

func TestConcurrentEditsAllLand(t *testing.T) {
	first := newFixture(t)
	var writers sync.WaitGroup
	for w := range 3 {
		f := replica(t, first.options.Store, testKey)
		writers.Go(func() {
			for i := range 10 {
				assert.NoError(t, f.Edit(t.Context(), "", directory.Change{}, func(d *model.Directory) error {
					addRole(d, fmt.Sprint(w, "-", i))
					return nil
				}))
			}
		})
	}
	writers.Wait()
	assert.Len(t, first.directory().PrincipalRoles, 31)
}

func TestEditStampsAndCleansUp(t *testing.T) {
	f := newFixture(t)
	f.user("ann", "TABLE_READ_DATA table lake.a.t")
	before := f.directory()
	f.edit(func(d *model.Directory) {
		d.Catalogs["lake"] = &model.Catalog{Entity: model.Entity{Properties: map[string]string{"k": "v"}}}
	})
	old, updated := before.Catalogs["lake"], f.directory().Catalogs["lake"]
	assert.Equal(t, []any{old.ID, "lake", 2}, []any{updated.ID, updated.Name, updated.Version})
	assert.NotEqual(t, old.Revision, updated.Revision)
	assert.Equal(t, 1, old.Version, "a shared directory never changes")

	f.edit(func(d *model.Directory) { delete(d.Catalogs, "lake") })
	f.edit(func(d *model.Directory) { d.Catalogs["lake"] = old })
	assert.NotEqual(t, old.ID, f.directory().Catalogs["lake"].ID)
	assert.Equal(t, "Forbidden", f.outcome(f.caller(f.token("ann", "")), LoadTable, "table lake.a.t"), "a new catalog inherits nothing")
}

func TestARefusedEditChangesNothing(t *testing.T) {
	f := newFixture(t)
	before := f.directory()
	//nolint:unparam // the table sets the signature
	for want, change := range map[string]func(*model.Directory) error{
		"on purpose":     func(*model.Directory) error { return errors.New("on purpose") },
		"colon":          func(d *model.Directory) error { addPrincipal(d, "corp:ann"); return nil },
		"same client id": func(d *model.Directory) error { d.Principals["x"] = &model.Principal{ClientID: "root"}; return nil },
		"Invalid name":   func(d *model.Directory) error { addRole(d, ".."); return nil },
		"be granted on":  func(d *model.Directory) error { addRole(d, "r", "SERVICE_MANAGE_ACCESS catalog lake"); return nil },
	} {
		assert.ErrorContains(t, f.Edit(t.Context(), "", directory.Change{}, func(d *model.Directory) error {
			addRole(d, "bystander")
			return change(d)
		}), want)
	}
	assert.Same(t, before, f.directory())
	assert.ErrorIs(t, f.Edit(t.Context(), "a/b", directory.Change{}, func(*model.Directory) error { return nil }), fault.BadRequest)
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

func TestChangeLogPagesAndFilters(t *testing.T) {
	f := newFixture(t)
	for i := range 120 {
		f.edit(func(d *model.Directory) { addRole(d, fmt.Sprint("role-", i)) })
	}
	f.edit(func(d *model.Directory) { addPrincipal(d, "root") })
	query := func(q directory.ChangeQuery) *directory.ChangePage {
		page, err := f.Changes(t.Context(), "", q)
		require.NoError(t, err)
		return page
	}
	assert.Equal(t, []directory.ChangeItem{{Action: "update", Kind: "principal", Name: "root", Fields: []string{"secret-hash"}}}, query(directory.ChangeQuery{Limit: 1}).Changes[0].Items)

	next := int64(122)
	for page := query(directory.ChangeQuery{Limit: 50}); ; page = query(directory.ChangeQuery{Limit: 50, Before: page.Next}) {
		for _, record := range page.Changes {
			require.Equal(t, next, record.Sequence)
			next--
		}
		if page.Next == 0 {
			break
		}
	}
	assert.Zero(t, next)
	assert.Len(t, query(directory.ChangeQuery{Object: "role-7"}).Changes, 11)
	assert.Empty(t, query(directory.ChangeQuery{Actor: "someone else"}).Changes)
	assert.Empty(t, query(directory.ChangeQuery{Since: time.Now().Add(time.Hour)}).Changes)
}
