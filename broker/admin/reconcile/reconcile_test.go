package reconcile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
	"icebroker/policy/directory"
)

const platform = `
owner: platform
opa: {url: "http://localhost:8282/v1/data/x", token: hunter2-opa}
principals:
  etl: {secret: hunter2-etl, roles: [engineers]}
  ann: {roles: [analysts]}
catalogs:
  lake:
    storage: {warehouse: "s3://lake/main", endpoint: "http://s3", access-key-id: k, secret-access-key: hunter2-s3}
    roles:
      writers: {members: [engineers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}
      readers:
        members: [analysts, engineers]
        grants: [{namespace: [sales], table: orders, privileges: [TABLE_READ_DATA]}]
  legacy:
    connection: {type: hive, uri: "thrift://hms:9083"}
    storage: {warehouse: "s3://old/warehouse"}
    roles: {readers: {members: [analysts], grants: [{namespace: Sales, privileges: [TABLE_LIST]}]}}
`

const sales = `
owner: sales
principals: {bob: {secret: hunter2-bob, roles: [analysts]}}
catalogs:
  lake: {roles: {sellers: {members: [analysts], grants: [{namespace: [leads], privileges: [TABLE_WRITE_DATA]}]}}}
  all: {mounts: {lake: {catalog: lake}}}
`

func changed(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(platform) }

// realm is a directory that files are applied to.
type realm struct {
	testing.TB
	*model.Directory
}

func newRealm(t testing.TB, files ...string) *realm {
	r := &realm{t, new(model.Directory).Clone()}
	r.api(func(*model.Directory) {})
	for _, text := range files {
		r.apply(text, Options{})
	}
	return r
}

func (r *realm) api(edit func(*model.Directory)) {
	next := r.Clone()
	edit(next)
	require.NoError(r, directory.Complete(r.Directory, next))
	r.Directory = next
}

func (r *realm) parse(text string) *conf.Realm {
	path := filepath.Join(r.TempDir(), "f.yaml")
	require.NoError(r, os.WriteFile(path, []byte(text), 0o600))
	file, err := conf.Load(path)
	require.NoError(r, err)
	return &file.Realm
}

func (r *realm) apply(text string, options Options) *Plan {
	declared := r.parse(text)
	next, plan, err := Reconcile(r.Directory, declared, options)
	require.NoError(r, err)
	VersionOf(declared).RecordSent(next, declared.Owner)
	r.Directory = next
	return plan
}

func (r *realm) refusal(text string, options Options) error {
	_, _, err := Reconcile(r.Directory, r.parse(text), options)
	return err
}

func summary(plan *Plan) (lines []string) {
	for _, change := range plan.Changes {
		lines = append(lines, change.Action+" "+change.Kind+" "+change.Name)
	}
	return lines
}

var (
	readers  = model.RoleName{Catalog: "lake", Role: "readers"}
	apiGrant = model.Grant{RoleName: readers, Kind: model.KindNamespace, Namespace: "hr", Privilege: "TABLE_LIST"}
)

func TestApplyingTwiceChangesNothing(t *testing.T) {
	r := newRealm(t)
	first, err := json.Marshal(r.apply(platform, Options{}))
	require.NoError(t, err)
	assert.NotContains(t, string(first), "hunter2")
	assert.NotContains(t, string(first), "pbkdf2")
	assert.True(t, policy.VerifySecret(r.Principals["etl"].SecretHash, "hunter2-etl"))
	assert.Equal(t, model.Owner("platform"), r.Grants[rootGrant("legacy")])

	before := r.Directory
	assert.Equal(t, &Plan{Owner: "platform", Changes: []Change{}, Access: []AccessChange{}}, r.apply(platform, Options{}))
	assert.Equal(t, before, r.Directory)
}

func TestRemovingFromTheFileRevokes(t *testing.T) {
	r := newRealm(t, platform)
	plan := r.apply(changed("  ann: {roles: [analysts]}\n", "", "[analysts, engineers]", "[engineers]", "hunter2-etl", "new", "opa:", "x-opa:"), Options{})
	assert.Equal(t, []string{
		"change settings of the realm", "remove principal ann", "change principal etl", "remove membership ann in analysts",
		"remove assignment lake/readers to analysts",
	}, summary(plan))
	assert.Equal(t, []FieldChange{{"secret", new(settings.Masked), new(settings.Masked)}}, plan.Changes[2].Fields)
	assert.Nil(t, r.Settings)
}

func TestAccessCountsOnlyWhatIsNotHeldAnotherWay(t *testing.T) {
	r := newRealm(t, platform)
	// etl writes the whole catalog, so it neither gains nor loses.
	assert.Equal(t, []AccessChange{
		{Gain, []string{"ann"}, []string{"analysts"}, []string{"TABLE_READ_DATA on table lake.sales.returns"}},
		{Lose, []string{"ann"}, []string{"analysts"}, []string{"TABLE_READ_DATA on table lake.sales.orders"}},
	}, r.apply(changed("orders", "returns"), Options{}).Access)

	r = newRealm(t, platform)
	assert.Equal(t, []AccessChange{
		{Gain, []string{"ann"}, []string{"analysts"}, []string{"TABLE_WRITE_DATA on namespace lake.sales"}},
	}, r.apply(changed("table: orders, privileges: [TABLE_READ_DATA]", "privileges: [TABLE_WRITE_DATA]"), Options{}).Access)

	access := newRealm(t, platform).apply(changed("roles: [analysts]", "roles: [analysts, service_admin]"), Options{}).Access
	require.Len(t, access, 1)
	assert.Equal(t, []string{"ann"}, access[0].Principals)
	assert.Contains(t, access[0].Privileges, "SERVICE_MANAGE_ACCESS on the realm")
}

func TestOwnersLeaveEachOtherAlone(t *testing.T) {
	r := newRealm(t, platform, sales)
	assert.False(t, r.apply(platform, Options{Prune: true}).Differs())
	assert.False(t, r.apply(sales, Options{Prune: true}).Differs())

	assert.ErrorContains(t, r.refusal("owner: sales\nprincipals: {etl: {secret: mine}}", Options{}), "principal etl was declared by the owner platform")
	assert.ErrorContains(t, r.refusal("owner: sales\ncatalogs: {lake: {storage: {warehouse: s3://mine}}}", Options{}), "--take-over")
	assert.ErrorContains(t, r.refusal("owner: sales\ncatalogs: {lak: {}}", Options{}), "does not exist")
	assert.ErrorContains(t, r.refusal("owner: platform", Options{Prune: true}), "while all mounts it")
	r.apply(strings.ReplaceAll(sales, "  all: {mounts: {lake: {catalog: lake}}}", ""), Options{Prune: true})
	assert.ErrorContains(t, r.refusal("owner: platform", Options{Prune: true}), "the owner sales declares roles or grants in it")

	plan := r.apply("owner: platform", Options{})
	assert.Equal(t, []string{"lake", "legacy"}, plan.Unpruned)
	assert.NotContains(t, r.CatalogRoles, readers)
	assert.Contains(t, r.Grants, rootGrant("lake"), "root must be able to empty the catalog")
	assert.Equal(t, model.Owner("sales"), r.PrincipalRoles["analysts"].Owner)
	assert.False(t, r.apply(strings.ReplaceAll(sales, "  all: {mounts: {lake: {catalog: lake}}}", ""), Options{}).Differs())
}

func TestTakeOverRenamesAnOwner(t *testing.T) {
	r := newRealm(t, platform)
	renamed := changed("owner: platform", "owner: data")
	assert.NotEmpty(t, r.apply(renamed, Options{}).LeftAlone)
	r.apply(renamed, Options{TakeOver: true})
	assert.False(t, r.apply("owner: platform", Options{Prune: true}).Differs())
}

func TestWhatTheAPIAddsStays(t *testing.T) {
	r := newRealm(t, platform)
	r.api(func(d *model.Directory) { d.Grants[apiGrant] = "" })
	plan := r.apply(platform, Options{})
	assert.False(t, plan.Differs())
	assert.Equal(t, []Object{{Kind: kindGrant, Name: apiGrant.String()}}, plan.MadeThroughAPI)

	r.apply(changed("      readers:\n", "      others:\n"), Options{})
	assert.Contains(t, r.Grants, apiGrant)
	assert.Empty(t, r.CatalogRoles[readers].Owner)
	assert.NotContains(t, r.Assignments, model.Assignment{PrincipalRole: "analysts", RoleName: readers})
}

func TestADeclaredGrantIsRevokedEvenIfTheAPIMadeItFirst(t *testing.T) {
	r := newRealm(t, platform)
	r.api(func(d *model.Directory) { d.Grants[apiGrant] = "" })
	r.apply(changed("[TABLE_READ_DATA]}", "[TABLE_READ_DATA]}, {namespace: hr, privileges: TABLE_LIST}"), Options{})
	r.apply(platform, Options{})
	assert.NotContains(t, r.Grants, apiGrant)
}

func TestNoFileLocksTheAdministratorsOut(t *testing.T) {
	r := newRealm(t, changed("      writers:", "      catalog_admin: {members: [service_admin], grants: [{privileges: CATALOG_MANAGE_ACCESS}]}\n      writers:"))
	assert.False(t, r.apply(platform, Options{}).Differs())
}

func TestTheBuiltInCatalogGivesWay(t *testing.T) {
	r := newRealm(t)
	builtIn := func() *Plan {
		next, plan, err := Reconcile(r.Directory, &conf.Default("/data").Realm, Options{})
		require.NoError(t, err)
		r.Directory = next
		return plan
	}
	builtIn()
	r.apply(platform, Options{})
	assert.False(t, builtIn().Differs())
	assert.Equal(t, "s3://lake/main", r.Catalogs["lake"].Storage.Warehouse)
	assert.Equal(t, model.Owner("platform"), r.Grants[rootGrant("lake")])
}

func TestAStoredSecretStaysWithItsEndpoint(t *testing.T) {
	r := newRealm(t, platform)
	assert.False(t, r.apply(changed("hunter2-s3", `"${stored}"`), Options{}).Differs())
	assert.ErrorContains(t, r.refusal(changed("hunter2-s3", `"${stored}"`, "http://s3", "http://other"), Options{}), "give the secret again")
	assert.ErrorContains(t, r.refusal(changed("ann: {", `ann: {secret: "${stored}", `), Options{}), "no stored secret")
}

func TestExportPlansAsNoChange(t *testing.T) {
	r := newRealm(t, platform, sales)
	r.api(func(d *model.Directory) {
		d.Grants[apiGrant] = ""
		d.Principals["a, b"] = &model.Principal{ClientID: "random", SecretHash: policy.HashSecret("x"), ActsFor: []string{"z", "a"}}
		d.Memberships[model.Membership{Principal: "root", PrincipalRole: "analysts"}] = ""
		d.Catalogs["null"] = &model.Catalog{
			Entity:          model.Entity{Properties: map[string]string{"k": "${NOT_A_REFERENCE}", "n": "007"}},
			CatalogSettings: model.CatalogSettings{Storage: &settings.Storage{Warehouse: "s3://api"}},
		}
	})
	for _, owner := range []model.Owner{"platform", "sales", ""} {
		text, err := conf.Marshal(Export(r.Directory, owner), nil)
		require.NoError(t, err)
		assert.NotContains(t, string(text), "hunter2")
		assert.Equal(t, owner != "platform", strings.Contains(string(text), "sellers"))
		for range 2 {
			assert.Empty(t, summary(r.apply(string(text), Options{Prune: true})), string(text))
		}
	}
}

// BenchmarkPlan reads a file and plans it: on an empty realm, unchanged, and with every grant replaced.
func BenchmarkPlan(b *testing.B) {
	file := func(grants int, table string) string {
		var principals, roles strings.Builder
		for i := range grants {
			if i%50 == 0 {
				fmt.Fprintf(&principals, "  p%d: {roles: [team%d]}\n", i, i)
				fmt.Fprintf(&roles, "      r%d:\n        members: [team%d]\n        grants:\n", i, i)
			}
			fmt.Fprintf(&roles, "          - {namespace: [db%d], table: %s%d, privileges: [TABLE_READ_DATA]}\n", i%97, table, i)
		}
		return "principals:\n" + principals.String() + "catalogs:\n  lake:\n    storage: {warehouse: s3://lake}\n    roles:\n" + roles.String()
	}
	for _, scenario := range []string{"new", "unchanged", "replaced"} {
		for _, grants := range []int{1000, 10_000} {
			b.Run(fmt.Sprint(scenario, "/", grants), func(b *testing.B) {
				r := newRealm(b)
				if table := map[string]string{"unchanged": "t", "replaced": "old"}[scenario]; table != "" {
					r.apply(file(grants, table), Options{})
				}
				text := file(grants, "t")
				for b.Loop() {
					require.NoError(b, r.refusal(text, Options{}))
				}
			})
		}
	}
}
