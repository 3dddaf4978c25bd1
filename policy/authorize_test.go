package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"icebroker/cache"
	"icebroker/internal/model"
	"icebroker/internal/store/storetest"
)

func TestWhatCannotBeSeenIsAbsent(t *testing.T) {
	f := newFixture(t)
	reader := f.user("reader", "TABLE_READ_DATA table lake.a.b.t", "TABLE_LIST namespace lake.listed")
	for _, c := range []struct {
		op       *Operation
		on, want string
	}{
		{GetConfig, "catalog lake", "ok"},
		{GetConfig, "catalog legacy", "Forbidden"},
		{GetConfig, "catalog nowhere", "Forbidden"},
		{LoadTable, "table legacy.a.t", "Forbidden"},
		{ListNamespaces, "catalog lake", "ok"},
		{NamespaceExists, "namespace lake.a", "ok"},
		{LoadNamespace, "namespace lake.a.b", "ok"},
		{ListTables, "namespace lake.a.b", "ok"},
		{ListViews, "namespace lake.a.b", "ok"},
		{ListTables, "namespace lake.a.c", "NoSuchNamespace"},
		{LoadNamespace, "namespace lake.z", "NoSuchNamespace"},
		{DropNamespace, "namespace lake.z", "NoSuchNamespace"},
		{DropNamespace, "namespace lake.a", "Forbidden"},
		{LoadTable, "table lake.a.b.t", "ok"},
		{LoadTable, "table lake.a.b.T", "NoSuchTable"},
		{LoadTable, "table lake.z.t", "NoSuchTable"},
		{LoadTable, "table lake.a.b.t.snapshots", "NoSuchTable"},
		{LoadView, "view lake.a.b.t", "NoSuchView"},
		{DropTable, "table lake.a.b.t", "Forbidden"},
		{DropTable, "table lake.a.b.u", "NoSuchTable"},
		{LoadTable, "table lake.listed.u", "Forbidden"},
		{CreateTable, "table lake.a.b.u", "Forbidden"},
		{CreateTable, "table lake.z.u", "NoSuchNamespace"},
		{CreateNamespace, "namespace lake.z", "Forbidden"},
		{CreateNamespace, "namespace lake.z.y", "NoSuchNamespace"},
		{GetCatalog, "catalog lake", "Forbidden"},
		{ListPrincipals, "", "Forbidden"},
	} {
		assert.Equal(t, c.want, f.outcome(reader, c.op, c.on), "%s on %s", c.op.Name, c.on)
	}

	hidden := object("table lake.a.b.u")
	_, err := reader.Authorize(t.Context(), LoadTable, hidden)
	assert.Equal(t, model.Missing(model.KindTable, hidden.Ident()), err)
	_, err = reader.Authorize(t.Context(), PurgeTable, object("table lake.a.b.t"))
	assert.EqualError(t, err, "Principal reader may not PURGE_TABLE on table lake.a.b.t: it lacks TABLE_DROP and TABLE_WRITE_DATA")
	permit, err := reader.Authorize(t.Context(), LoadNamespace, object("namespace lake.a"))
	require.NoError(t, err)
	assert.True(t, permit.BrowsesOnly())
}

func TestServiceAdminsHoldOnlyWhatPolarisGives(t *testing.T) {
	f := newFixture(t)
	root := f.caller(f.token("root", ""))
	assert.Equal(t, "NoSuchWarehouse", f.outcome(root, GetConfig, "catalog nowhere"))
	assert.Equal(t, "ok", f.outcome(root, DropTable, "table lake.a.t"))
	assert.Equal(t, "Forbidden", f.outcome(root, LoadCredentials, "table lake.a.t"))

	f.edit(func(d *model.Directory) { clear(d.Assignments) })
	root = f.caller(f.token("root", ""))
	assert.Equal(t, "ok", f.outcome(root, ConfigureCatalog, "catalog lake"))
	assert.Equal(t, "Forbidden", f.outcome(root, CreateCatalogRole, "catalog lake"))
	assert.Equal(t, "Forbidden", f.outcome(root, ListNamespaces, "catalog lake"))
}

func TestGrantsOnANameDoNotCountForCreatingIt(t *testing.T) {
	f := newFixture(t)
	named := f.user("named", "TABLE_FULL_METADATA table lake.a.t", "TABLE_WRITE_DATA table lake.a.t", "NAMESPACE_CREATE namespace lake.n")
	assert.Equal(t, "Forbidden", f.outcome(named, CreateTable, "table lake.a.t"))
	assert.Equal(t, "Forbidden", f.outcome(named, RenameTableInto, "table lake.a.t"))
	assert.Equal(t, "Forbidden", f.outcome(named, CreateNamespace, "namespace lake.n"))
	assert.Equal(t, "ok", f.outcome(named, CreateNamespace, "namespace lake.n.m"))

	creator := f.user("creator", "TABLE_CREATE namespace lake.a", "TABLE_WRITE_DATA table lake.a.t")
	permit, err := creator.Authorize(t.Context(), CreateTable, object("table lake.a.t"))
	require.NoError(t, err)
	assert.False(t, permit.CanReadData())

	owner := f.user("owner", "CATALOG_MANAGE_CONTENT namespace lake.a")
	for _, op := range []*Operation{ChooseLocation, RegisterTable, OverwriteTable} {
		assert.Equal(t, "Forbidden", f.outcome(owner, op, "table lake.a.t"), op.Name)
	}
}

func TestPermitsCarryTheLevelOfDataAccess(t *testing.T) {
	f := newFixture(t)
	for privilege, want := range map[string][2]bool{
		"TABLE_FULL_METADATA": {}, "CATALOG_MANAGE_METADATA": {}, "TABLE_READ_DATA": {true, false},
		"TABLE_WRITE_DATA": {true, true}, "CATALOG_MANAGE_CONTENT": {true, true},
	} {
		permit, err := f.user(privilege, privilege+" catalog lake").Authorize(t.Context(), LoadTable, object("table lake.a.t"))
		require.NoError(t, err)
		assert.Equal(t, want, [2]bool{permit.CanReadData(), permit.CanWriteData()}, privilege)
	}
	assert.False(t, Permit{}.CanReadData() || Permit{}.CanWriteData())
}

func TestCommitsNeedThePrivilegeOfEachUpdate(t *testing.T) {
	f := newFixture(t)
	appender := f.user("appender", "TABLE_ADD_SNAPSHOT table lake.a.t", "TABLE_SET_SNAPSHOT_REF table lake.a.t")
	designer := f.user("designer", "TABLE_MANAGE_STRUCTURE table lake.a.t")
	for actions, want := range map[string][2]string{
		"add-snapshot set-snapshot-ref": {"ok", "Forbidden"},
		"add-schema set-current-schema": {"Forbidden", "ok"},
		"add-snapshot set-location":     {"Forbidden", "Forbidden"},
		"add-spec set-default-spec":     {"Forbidden", "Forbidden"},
		"add-snapshot not-yet-invented": {"Forbidden", "Forbidden"},
		"":                              {"Forbidden", "Forbidden"},
	} {
		op := CommitOperation(strings.Fields(actions))
		assert.Equal(t, want, [2]string{f.outcome(appender, op, "table lake.a.t"), f.outcome(designer, op, "table lake.a.t")}, actions)
	}
}

// The tree, the listing filter and the explanation are three ways to one answer; a scan of all grants is the fourth.
func TestDecisionsAgreeWithAScanOfTheGrants(t *testing.T) {
	objects := []string{"catalog lake"}
	for _, namespace := range []string{"a", "a.a", "a.b", "b"} {
		objects = append(objects, "namespace lake."+namespace, "table lake."+namespace+".a", "table lake."+namespace+".b", "view lake."+namespace+".a")
	}
	authority := New(Options{})
	rapid.Check(t, func(t *rapid.T) {
		d := new(model.Directory).Clone()
		d.Catalogs["lake"] = &model.Catalog{}
		for range rapid.IntRange(0, 4).Draw(t, "grants") {
			on := rapid.SampledFrom(objects).Draw(t, "on")
			privilege := rapid.SampledFrom(model.Grantable(object(on).Kind)).Draw(t, "privilege")
			addRole(d, rapid.SampledFrom([]string{"x", "y", "other"}).Draw(t, "role"), string(privilege)+" "+on)
		}
		caller := authority.newCaller(newSnapshot("r", d), "p", []string{"x", "y"})
		for _, text := range objects[1:] {
			on := object(text)
			var held privileges
			beneath := false
			for grant := range d.Grants {
				if grant.Role != "other" && Covers(grant.On(), on) {
					held = held.with(implied[grant.Privilege])
				}
				beneath = beneath || grant.Role != "other" && Covers(on, grant.On())
			}
			visible := beneath || held.hasAny(revealingPrivileges(on.Kind))
			drop := map[model.Kind]*Operation{model.KindNamespace: DropNamespace, model.KindTable: PurgeTable, model.KindView: DropView}[on.Kind]
			for op, want := range map[*Operation]bool{visibilityOperation[on.Kind]: visible, drop: held.hasAll(drop.needs)} {
				why, err := caller.Explain(t.Context(), "p", op, on)
				require.NoError(t, err)
				require.Equal(t, want, why.Allowed, "%s on %s", op.Name, text)
				require.True(t, !want || len(why.Chains) > 0)
			}
			path := slices.DeleteFunc(on.Namespace.Child(on.Name), func(level string) bool { return level == "" })
			listed, err := caller.Filter(t.Context(), on.Kind, "lake", path.Parent(), path[len(path)-1:])
			require.NoError(t, err)
			require.Equal(t, visible, len(listed) == 1, text)
		}
	})
}

func TestExplainAndWho(t *testing.T) {
	f := newFixture(t)
	f.user("ann", "TABLE_READ_DATA namespace lake.a", "VIEW_LIST catalog lake")
	f.user("bob", "TABLE_READ_DATA table lake.a.other")
	f.edit(func(d *model.Directory) {
		d.Principals["trino"] = &model.Principal{ActsFor: []string{"ann"}}
		d.Settings = &model.RealmSettings{OIDC: map[string]model.OIDCProvider{"corp": {Roles: map[string][]string{"finance": {"ann"}}}}}
	})
	root, table := f.caller(f.token("root", "")), object("table lake.a.t")

	why, err := root.Explain(t.Context(), "ann", OperationNamed("loadTable"), table)
	require.NoError(t, err)
	assert.Equal(t, "true [ann → ann → TABLE_READ_DATA on namespace lake.a]", fmt.Sprint(why.Allowed, why.Chains))
	why, err = root.Explain(t.Context(), "bob", OperationNamed("load-table"), table)
	require.NoError(t, err)
	assert.Equal(t, "false 404 [TABLE_READ_PROPERTIES]", fmt.Sprint(why.Allowed, why.Status, why.Missing))

	var holders []string
	for _, holder := range root.Who(table).Holders {
		holders = append(holders, fmt.Sprint(holder.Principal+holder.Group, " ", slices.Contains(holder.Privileges, "TABLE_READ_DATA"), holder.Actors))
	}
	assert.Equal(t, []string{"ann true [trino]", "root false []", "corp:finance true []"}, holders)
}

func realmWithGrants(t testing.TB, count int) (fixture, string) {
	shared, err := cache.New(cache.Options{})
	require.NoError(t, err)
	f := replica(t, cache.NewStore(storetest.New(t), shared), testKey)
	grants := make([]string, count)
	for i := range grants {
		grants[i] = fmt.Sprintf("TABLE_READ_DATA table lake.db.t%d", i)
	}
	f.edit(func(d *model.Directory) { d.Catalogs["lake"] = &model.Catalog{} })
	f.user("reader", grants...)
	return f, f.token("reader", "")
}

func BenchmarkWarmRequest(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		b.Run(fmt.Sprint(count, "-grants"), func(b *testing.B) {
			f, token := realmWithGrants(b, count)
			table := object("table lake.db.t7")
			b.ReportAllocs()
			for b.Loop() {
				caller, err := f.Authenticate(b.Context(), "", token)
				if err == nil {
					_, err = caller.Authorize(b.Context(), LoadTable, table)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkEdit(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(count, "-grants"), func(b *testing.B) {
			f, token := realmWithGrants(b, count)
			for i := 0; b.Loop(); i++ {
				f.edit(func(d *model.Directory) { addRole(d, "other", fmt.Sprint("TABLE_LIST table lake.db.u", i)) })
				f.caller(token)
			}
		})
	}
}
