package directory

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/seal"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
)

// fixture is one replica, whose default realm has the catalog lake.
type fixture struct {
	*Store
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	f := replica(t, storetest.New(t))
	f.edit(func(d *model.Directory) { d.Catalogs["lake"] = &model.Catalog{} })
	return f
}

func replica(t *testing.T, records store.Store) fixture {
	keys, err := seal.New("0123456789abcdef")
	require.NoError(t, err)
	shared, err := cache.New(cache.Options{})
	require.NoError(t, err)
	return fixture{NewStore(records, shared, keys), t}
}

func (f fixture) edit(change func(*model.Directory)) {
	f.t.Helper()
	require.NoError(f.t, f.Edit(f.t.Context(), "", Change{Actor: "test", Operation: "EDIT"}, func(d *model.Directory) error {
		change(d)
		return nil
	}))
}

func (f fixture) directory() *model.Directory {
	f.t.Helper()
	current, err := f.Directory(f.t.Context(), "")
	require.NoError(f.t, err)
	return current
}

func addRole(d *model.Directory, name string) { d.PrincipalRoles[name] = &model.PrincipalRole{} }

func addPrincipal(d *model.Directory, name string) {
	d.Principals[name] = &model.Principal{SecretHash: "hash"}
}

func addGrant(d *model.Directory, privilege model.Privilege) {
	d.Grants[model.NewGrant(model.CatalogAdminRole, privilege, model.CatalogNamed("lake"))] = ""
}

func TestConcurrentEditsAllLand(t *testing.T) {
	first := newFixture(t)
	var writers sync.WaitGroup
	for w := range 3 {
		f := replica(t, first.records)
		writers.Go(func() {
			for i := range 10 {
				assert.NoError(t, f.Edit(t.Context(), "", Change{}, func(d *model.Directory) error {
					addRole(d, fmt.Sprint(w, "-", i))
					return nil
				}))
			}
		})
	}
	writers.Wait()
	assert.Len(t, first.directory().PrincipalRoles, 31)
}

func TestEditStampsEntities(t *testing.T) {
	f := newFixture(t)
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
		"be granted on":  func(d *model.Directory) error { addGrant(d, "SERVICE_MANAGE_ACCESS"); return nil },
	} {
		assert.ErrorContains(t, f.Edit(t.Context(), "", Change{}, func(d *model.Directory) error {
			addRole(d, "bystander")
			return change(d)
		}), want)
	}
	assert.Same(t, before, f.directory())
	assert.ErrorIs(t, f.Edit(t.Context(), "a/b", Change{}, func(*model.Directory) error { return nil }), fault.BadRequest)
}

func TestChangeLogPagesAndFilters(t *testing.T) {
	f := newFixture(t)
	for i := range 120 {
		f.edit(func(d *model.Directory) { addRole(d, fmt.Sprint("role-", i)) })
	}
	f.edit(func(d *model.Directory) { addPrincipal(d, "root") })
	query := func(q ChangeQuery) *ChangePage {
		page, err := f.Changes(t.Context(), "", q)
		require.NoError(t, err)
		return page
	}
	assert.Equal(t, []ChangeItem{{Action: "update", Kind: "principal", Name: "root", Fields: []string{"secret-hash"}}}, query(ChangeQuery{Limit: 1}).Changes[0].Items)

	next := int64(122)
	for page := query(ChangeQuery{Limit: 50}); ; page = query(ChangeQuery{Limit: 50, Before: page.Next}) {
		for _, record := range page.Changes {
			require.Equal(t, next, record.Sequence)
			next--
		}
		if page.Next == 0 {
			break
		}
	}
	assert.Zero(t, next)
	assert.Len(t, query(ChangeQuery{Object: "role-7"}).Changes, 11)
	assert.Empty(t, query(ChangeQuery{Actor: "someone else"}).Changes)
	assert.Empty(t, query(ChangeQuery{Since: time.Now().Add(time.Hour)}).Changes)
}
