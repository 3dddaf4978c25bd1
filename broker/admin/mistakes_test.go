package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/model"
	"icebroker/policy/directory"
)

func catalogGrant(privilege string) string {
	return `{"grant": {"type": "catalog", "privilege": "` + privilege + `"}}`
}

// startMounted makes the catalog sales through the API, and mounts it in the catalog all.
func startMounted(t *testing.T) *brokertest.Broker {
	b := brokertest.Start(t, "")
	b.Root.Post(configAPI+"catalogs", `{"name": "sales", "storage": {"warehouse": "s3://sales"}}`).Want(http.StatusCreated)
	b.Root.Post(configAPI+"catalogs", `{"name": "all", "mounts": {"eu": {"catalog": "sales", "namespace": ["europe"]}}}`).Want(http.StatusCreated)
	return b
}

func TestAMountedCatalogCannotBeDeleted(t *testing.T) {
	root := startMounted(t).Root
	root.Delete(management+"catalogs/sales").Want(http.StatusBadRequest, "while all mounts it as eu")
	root.Delete(management + "catalogs/all").Want(http.StatusNoContent)
	root.Delete(management + "catalogs/sales").Want(http.StatusNoContent)
}

func TestTheAdministratorsCannotLockThemselvesOut(t *testing.T) {
	const grants = management + "catalogs/sales/catalog-roles/catalog_admin/grants"
	root := startMounted(t).Root
	root.Delete(management+"principal-roles/service_admin/catalog-roles/sales/catalog_admin").Want(http.StatusBadRequest, "built in")
	for _, query := range []string{"", "?cascade=true"} {
		root.Post(grants+query, catalogGrant("CATALOG_MANAGE_ACCESS")).Want(http.StatusBadRequest, "built in")
	}
	root.Post(grants, catalogGrant("CATALOG_MANAGE_METADATA")).Want(http.StatusCreated)
	root.Do(http.MethodPut, grants, catalogGrant("CATALOG_MANAGE_METADATA")).Want(http.StatusCreated)
}

func TestAFileGivesBackTheControlThatRelease010LetRootRevoke(t *testing.T) {
	b := startMounted(t)
	require.NoError(t, b.Server().Broker.Authority().Edit(t.Context(), "", directory.Change{}, func(d *model.Directory) error {
		clear(d.Assignments)
		clear(d.Grants)
		return nil
	}))
	b.Root.Get(management + "catalogs/sales/catalog-roles").Want(http.StatusForbidden)
	b.Root.Post(configAPI+"apply", `{"declared": {"owner": "repair", "catalogs": {"sales": {"roles": {"catalog_admin":
		{"members": ["service_admin"], "grants": [{"privileges": ["CATALOG_MANAGE_ACCESS"]}]}}}}}}`).Want(http.StatusOK)
	b.Root.Get(management + "catalogs/sales/catalog-roles").Want(http.StatusOK)
}

func TestAGrantOnMountsIsRefusedWithItsTarget(t *testing.T) {
	const grants = management + "catalogs/all/catalog-roles/catalog_admin/grants"
	b := startMounted(t)
	b.Root.Do(http.MethodPut, grants, catalogGrant("TABLE_READ_DATA")).Want(http.StatusBadRequest, "grant on sales.europe")
	b.Root.Do(http.MethodPut, grants, catalogGrant("CATALOG_READ_PROPERTIES")).Want(http.StatusCreated)

	const file = `{"declared": {"owner": "a", "catalogs": {"all": {"roles": {"catalog_admin":
		{"grants": [{"namespace": ["eu"], "table": "t", "privileges": ["TABLE_READ_DATA"]}]}}}}}}`
	b.Root.Post(configAPI+"plan", file).Want(http.StatusBadRequest, "grant on sales.europe.t")
	require.NoError(t, b.Server().Broker.Authority().Edit(t.Context(), "", directory.Change{}, func(d *model.Directory) error {
		on := model.Securable{Kind: model.KindTable, Catalog: "all", Namespace: model.Namespace{"eu"}, Name: "t"}
		d.Grants[model.NewGrant(model.CatalogAdminRole, "TABLE_READ_DATA", on)] = "a"
		return nil
	}))
	b.Root.Post(configAPI+"plan", file).Want(http.StatusOK, "grant on sales.europe.t")
}

func warningsOf(root *brokertest.Client, command, declared string) []string {
	return root.Post(configAPI+command, `{"declared": {`+declared+`}}`).Want(http.StatusOK).Strings("warnings")
}

func TestAPlanWarnsOfGrantsOnWhatDoesNotExist(t *testing.T) {
	upstream := brokertest.Start(t, lake)
	upstream.Root.CreateNamespace("lake", "sales")
	upstream.Root.Post("lake/namespaces/sales/tables", brokertest.Table("orders")).Want(http.StatusOK)
	upstream.Root.Post("/api/catalog/polaris/v1/lake/namespaces/sales/generic-tables", `{"name": "events", "format": "delta"}`).Want(http.StatusOK)
	const roles = `"roles": {"mine": {"members": ["service_admin"], "grants": [
		{"namespace": ["sales"], "table": "orders", "privileges": ["TABLE_READ_DATA"]},
		{"namespace": ["sales"], "table": "events", "privileges": ["TABLE_READ_DATA"]},
		{"namespace": ["sales"], "table": "ordres", "privileges": ["TABLE_READ_DATA"]},
		{"namespace": ["sales"], "view": "orders", "privileges": ["VIEW_DROP"]},
		{"namespace": ["sales"], "policy": "p", "privileges": ["POLICY_READ"]},
		{"namespace": ["slaes"], "table": "a", "privileges": ["TABLE_READ_DATA"]},
		{"namespace": ["slaes"], "privileges": ["TABLE_LIST"]}]}}`
	var want []string
	for _, object := range []string{"namespace lake.slaes", "policy lake.sales.p", "table lake.sales.ordres", "view lake.sales.orders"} {
		want = append(want, object+" does not exist; a grant on it gives nothing until it does")
	}
	assert.Equal(t, want, warningsOf(upstream.Root, "plan", `"owner": "a", "catalogs": {"lake": {`+roles+`}}`))

	root := brokertest.Start(t, "").Root
	federated := func(url string) string {
		return fmt.Sprintf(`"owner": "a", "catalogs": {"lake": {%s, "connection": {"type": "rest", "uri": "%s/api/catalog", "remote-catalog": "lake",
			"auth": {"type": "oauth2", "client-id": "root", "client-secret": %q}}}}`, roles, url, brokertest.Secret)
	}
	assert.Subset(t, warningsOf(root, "plan", federated(upstream.URL)), want, "in a catalog that the plan adds")

	sick := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	defer sick.Close()
	warnings := warningsOf(root, "apply", federated(sick.URL))
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "catalog lake did not say")
}

func TestAPlanWarnsOfRolesWithoutMembers(t *testing.T) {
	root := brokertest.Start(t, withAccess).Root
	assert.Equal(t, []string{
		"catalog role lake/unheld has no members, so its grants reach nobody",
		"principal role taem has no members, so what it is given reaches nobody",
	}, warningsOf(root, "plan", `"owner": "a", "principals": {"trino": {"acts-for": ["users"]}},
		"oidc": {"corp": {"issuer": "https://id.test", "audience": "a", "roles": {"staff": ["outside"]}}},
		"catalogs": {"lake": {"roles": {"unheld": {"grants": [{"privileges": ["TABLE_LIST"]}]}, "held": {"members": ["team", "taem", "users", "outside"]}}}}`))
}

func TestAnApplyWithAMistypedOwnerSaysThatItRevokesNothing(t *testing.T) {
	const role = `"catalogs": {"lake": {"roles": {"mine": {"members": ["team"]}}}}`
	root := brokertest.Start(t, withAccess).Root
	for range 2 {
		assert.Empty(t, warningsOf(root, "apply", `"owner": "analytics", `+role))
	}
	for range 2 {
		assert.Contains(t, fmt.Sprint(warningsOf(root, "apply", `"owner": "analytcs"`)), "revokes nothing; did you mean analytics or default?")
	}
	assert.Contains(t, fmt.Sprint(warningsOf(root, "apply", `"owner": "analytcs", "principals": {"new": {}}, `+role)), "belongs to the owner analytics")
}
