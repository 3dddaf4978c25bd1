package managementapi_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/api/managementapi"
	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

const (
	api = managementapi.PolarisBase
	own = managementapi.OwnBase
	put = http.MethodPut
)

const config = `  file-roots: [$DIR/roots]
principals:
  declared: {secret: $SECRET, roles: [engineers]}
catalogs:
  lake:
    storage: {warehouse: "file://$DIR/lake"}
    roles:
      readers:
        members: [engineers]
        grants: [{namespace: [sales], privileges: [TABLE_READ_DATA]}]
realms:
  tenant: {root-secret: $SECRET}
`

func localCatalog(b *brokertest.Broker, name string) string {
	return fmt.Sprintf(`{"catalog":{"type":"INTERNAL","name":%q,"properties":{"default-base-location":"file://%s/roots/%[1]s"},
		"storageConfigInfo":{"storageType":"FILE"}}}`, name, b.Dir)
}

// grant reads "TABLE_LIST table a.b.t" and "TABLE_LIST catalog".
func grant(text string) map[string]any {
	words := strings.Fields(text)
	body := map[string]any{"privilege": words[0], "type": words[1]}
	if len(words) > 2 {
		levels := strings.Split(words[2], ".")
		if body["namespace"] = levels; words[1] != "namespace" {
			body["namespace"], body[words[1]+"Name"] = levels[:len(levels)-1], levels[len(levels)-1]
		}
	}
	return map[string]any{"grant": body}
}

func named(key, name string) map[string]any {
	return map[string]any{key: map[string]string{"name": name}}
}

func grantsOf(catalog, role string) string {
	return api + "/catalogs/" + catalog + "/catalog-roles/" + role + "/grants"
}

func signInWith(b *brokertest.Broker, made *brokertest.Reply) *brokertest.Client {
	return b.Anonymous().SignIn(made.Get("credentials.clientId").Str, made.Get("credentials.clientSecret").Str)
}

// user makes a principal, a principal role and a catalog role, all of one name.
func user(b *brokertest.Broker, catalog, name string, grants ...string) *brokertest.Client {
	made := b.Root.Post(api+"/principals", named("principal", name)).Want(201)
	b.Root.Post(api+"/principal-roles", named("principalRole", name)).Want(201)
	b.Root.Post(api+"/catalogs/"+catalog+"/catalog-roles", named("catalogRole", name)).Want(201)
	b.Root.Do(put, api+"/principals/"+name+"/principal-roles", named("principalRole", name)).Want(201)
	b.Root.Do(put, api+"/principal-roles/"+name+"/catalog-roles/"+catalog, named("catalogRole", name)).Want(201)
	for _, text := range grants {
		b.Root.Do(put, grantsOf(catalog, name), grant(text)).Want(201)
	}
	return signInWith(b, made)
}

func TestRoutesAreThoseOfTheSpecification(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromFile(filepath.Join(testenv.SpecDir(t), "polaris-management.yaml"))
	require.NoError(t, err)
	var specified, served []string
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			specified = append(specified, method+" "+api+path)
		}
	}
	for _, route := range managementapi.Routes() {
		if strings.HasPrefix(route.Path, api) {
			served = append(served, route.Method+" "+route.Path)
		}
	}
	assert.Len(t, served, 33)
	assert.ElementsMatch(t, specified, served)
}

func TestEntitiesAreCreatedReadUpdatedAndDeleted(t *testing.T) {
	b := brokertest.Start(t, config)
	for path, c := range map[string]struct {
		body any
		list string
	}{
		"/principals":                  {named("principal", "x"), "principals"},
		"/principal-roles":             {named("principalRole", "x"), "roles"},
		"/catalogs/lake/catalog-roles": {named("catalogRole", "x"), "roles"},
		"/catalogs":                    {localCatalog(b, "x"), "catalogs"},
	} {
		all, one := api+path, api+path+"/x"
		b.Root.Post(all, c.body).Want(201, `"entityVersion":1`)
		b.Root.Post(all, c.body).Want(409, "AlreadyExistsException")
		b.Root.Post(all, `{}`).Want(400, "needs")
		assert.Contains(t, b.Root.Get(all).Want(200).Strings(c.list+".#.name"), "x")

		b.Root.Do(put, one, `{"currentEntityVersion":1,"properties":{"team":"data"}}`).Want(200, `"entityVersion":2`)
		b.Root.Do(put, one, `{"currentEntityVersion":1,"properties":{"team":"late"}}`).Want(409, "version 2")
		b.Root.Do(put, one, `{"currentEntityVersion":2,"properties":{"big":"`+strings.Repeat("x", 70_000)+`"}}`).Want(400, "at most")
		b.Root.Get(one).Want(200, `"team":"data"`)

		b.Root.Delete(one).Want(204)
		b.Root.Get(one).Want(404)
		b.Root.Delete(one).Want(404)
	}
	for _, builtIn := range []string{"/principals/root", "/principal-roles/service_admin", "/catalogs/lake/catalog-roles/catalog_admin", "/principals/root/principal-roles/service_admin"} {
		b.Root.Delete(api+builtIn).Want(400, "built in")
	}
	for _, name := range []string{"system$x", "a:b", "..", strings.Repeat("n", 257)} {
		b.Root.Post(api+"/principals", named("principal", name)).Want(400)
	}
}

func TestLinksAreListedAndRevoked(t *testing.T) {
	b := brokertest.Start(t, config)
	b.Root.CreateNamespace("lake", "sales")
	ann := user(b, "lake", "ann", "NAMESPACE_LIST catalog")
	for path, key := range map[string]string{
		"/principals/ann/principal-roles": "roles", "/principal-roles/ann/principals": "principals",
		"/principal-roles/ann/catalog-roles/lake": "roles", "/catalogs/lake/catalog-roles/ann/principal-roles": "roles",
	} {
		assert.Equal(t, []string{"ann"}, b.Root.Get(api+path).Want(200).Strings(key+".#.name"))
		b.Root.Get(api + strings.Replace(path, "ann", "nobody", 1)).Want(404)
	}
	for path, key := range map[string]string{"/principals/ann/principal-roles": "principalRole", "/principal-roles/ann/catalog-roles/lake": "catalogRole"} {
		ann.Get("lake/namespaces").Want(200, "sales")
		b.Root.Delete(api + path + "/ann").Want(204)
		ann.Get("lake/namespaces").Want(403)
		b.Root.Delete(api + path + "/ann").Want(404)
		b.Root.Do(put, api+path, named(key, "nobody")).Want(404)
		b.Root.Do(put, api+path, named(key, "ann")).Want(201)
	}
	b.Root.Post(api+"/principal-roles", `{"principalRole":{"name":"outside","federated":true}}`).Want(201, `"federated":true`)
	b.Root.Do(put, api+"/principals/ann/principal-roles", named("principalRole", "outside")).Want(400, "federated")
}

func TestGrantsAndCascadingRevoke(t *testing.T) {
	b := brokertest.Start(t, config)
	user(b, "lake", "ann", "TABLE_LIST namespace a", "TABLE_LIST namespace a.b", "TABLE_LIST table a.b.t", "TABLE_LIST table ab.t",
		"TABLE_DROP table a.t", "VIEW_LIST view a.v", "POLICY_READ policy a.p", "CATALOG_READ_PROPERTIES catalog")
	grants := grantsOf("lake", "ann")
	b.Root.Post(grants, grant("TABLE_LIST namespace a")).Want(201)
	b.Root.Post(grants, grant("TABLE_LIST namespace a")).Want(404)
	assert.Len(t, b.Root.Get(grants).Get("grants").Array(), 7)
	b.Root.Post(grants+"?cascade=true", grant("TABLE_LIST namespace a")).Want(201)
	assert.JSONEq(t, `{"grants":[{"type":"catalog","privilege":"CATALOG_READ_PROPERTIES"},
		{"type":"policy","namespace":["a"],"policyName":"p","privilege":"POLICY_READ"},
		{"type":"table","namespace":["a"],"tableName":"t","privilege":"TABLE_DROP"},
		{"type":"view","namespace":["a"],"viewName":"v","privilege":"VIEW_LIST"},
		{"type":"table","namespace":["ab"],"tableName":"t","privilege":"TABLE_LIST"}]}`, b.Root.Get(grants).Want(200).Body)

	for _, wrong := range []string{
		`"type":"catalog","privilege":"SERVICE_MANAGE_ACCESS"`,
		`"type":"catalog","privilege":"TABLE_LIST","namespace":["a"]`,
		`"type":"namespace","privilege":"TABLE_LIST","namespace":[]`,
		`"type":"namespace","privilege":"TABLE_LIST","namespace":[""]`,
		`"type":"namespace","privilege":"TABLE_LIST","namespace":["a\u001fb"]`,
		`"type":"namespace","privilege":"TABLE_LIST","namespace":["a"],"tableName":"t"`,
		`"type":"table","privilege":"TABLE_LIST","namespace":["a"]`,
		`"type":"table","privilege":"TABLE_CREATE","namespace":["a"],"tableName":"t"`,
		`"type":"bucket","privilege":"TABLE_LIST"`,
	} {
		b.Root.Do(put, grants, `{"grant":{`+wrong+`}}`).Want(400)
	}
	b.Root.Do(put, grantsOf("lake", "nobody"), grant("TABLE_LIST catalog")).Want(404)
}

func TestProbesForViewsAndMetadataTablesFindNothing(t *testing.T) {
	b := brokertest.Start(t, config)
	b.Root.CreateNamespace("lake", "db")
	b.Root.Post("lake/namespaces/db/tables", brokertest.Table("t")).Want(200)
	for _, reader := range []*brokertest.Client{
		user(b, "lake", "narrow", "TABLE_READ_DATA table db.t"),
		user(b, "lake", "lister", "TABLE_READ_DATA table db.t", "TABLE_LIST catalog", "VIEW_LIST catalog"),
	} {
		reader.Get("lake/namespaces/db%1Ft/tables/snapshots").Want(404, "NoSuchTableException")
		reader.Get("lake/namespaces/db/views/t").Want(404, "NoSuchViewException")
		reader.Get("lake/namespaces/db/tables/t").Want(200)
	}
}

func TestNobodyGrantsMoreThanTheyAdminister(t *testing.T) {
	b := brokertest.Start(t, config)
	b.Root.Post(api+"/catalogs", localCatalog(b, "made")).Want(201)
	steward := user(b, "made", "steward", "CATALOG_MANAGE_ACCESS namespace a", "TABLE_LIST namespace b")
	steward.Do(put, grantsOf("made", "steward"), grant("TABLE_WRITE_DATA table a.t")).Want(201)
	steward.Do(put, grantsOf("made", "steward"), grant("TABLE_WRITE_DATA table b.t")).Want(403)
	steward.Do(put, grantsOf("made", "steward"), grant("TABLE_WRITE_DATA table c.t")).Want(404)
	steward.Do(put, grantsOf("made", "steward"), grant("TABLE_WRITE_DATA catalog")).Want(403)
	steward.Do(put, api+"/principal-roles/steward/catalog-roles/made", named("catalogRole", "catalog_admin")).Want(403)
	user(b, "made", "writer", "CATALOG_MANAGE_CONTENT catalog").Do(put, grantsOf("made", "writer"), grant("CATALOG_MANAGE_ACCESS catalog")).Want(403)

	admin := user(b, "made", "admin", "CATALOG_MANAGE_ACCESS catalog", "CATALOG_MANAGE_METADATA catalog")
	admin.Do(put, api+"/principal-roles/admin/catalog-roles/lake", named("catalogRole", "catalog_admin")).Want(403)
	admin.Do(put, api+"/principals/admin/principal-roles", named("principalRole", "service_admin")).Want(403)
	admin.Delete(api + "/catalogs/made").Want(403)
	shown := admin.Get(api + "/catalogs/made").Want(200)
	admin.Do(put, api+"/catalogs/made", fmt.Sprintf(`{"properties":{"k":"v","default-base-location":%s},"storageConfigInfo":%s}`,
		shown.Get("properties.default-base-location").Raw, shown.Get("storageConfigInfo").Raw)).Want(200, `"k":"v"`)
	for _, wider := range []string{
		`{"properties":{"default-base-location":"file://` + b.Dir + `/roots"}}`,
		`{"storageConfigInfo":{"storageType":"FILE","allowedLocations":["file://` + b.Dir + `/roots"]}}`,
		`{"connectionConfigInfo":{"connectionType":"ICEBERG_REST","uri":"http://127.0.0.1:1"}}`,
	} {
		admin.Do(put, api+"/catalogs/made", wider).Want(403, "SERVICE_MANAGE_ACCESS")
	}
	admin.Do(put, own+"/catalogs/made", `{"mounts":{"m":{"catalog":"lake"}}}`).Want(403, "SERVICE_MANAGE_ACCESS")
}

func TestRotationAndReset(t *testing.T) {
	b := brokertest.Start(t, config)
	made := b.Root.Post(api+"/principals", `{"principal":{"name":"ann"},"credentialRotationRequired":true}`).Want(201)
	b.Root.Do(put, api+"/principals/ann/principal-roles", named("principalRole", "service_admin")).Want(201)
	first := signInWith(b, made)
	first.Get(api + "/principals").Want(403)
	b.Root.Post(api+"/principals/ann/rotate", nil).Want(403)

	second := signInWith(b, first.Post(api+"/principals/ann/rotate", nil).Want(200))
	first.Post(api+"/principals/ann/rotate", nil).Want(401)
	second.Get(api + "/principals").Want(200)
	second.Post(api+"/principals/root/reset", nil).Want(403, "Only root")

	rotation := second.Post(api+"/principals/ann/rotate", nil).Want(200)
	second.Get(api + "/principals").Want(200)
	second.Post(api+"/principals/ann/rotate", nil).Want(403, "newest secret")
	newest := signInWith(b, signInWith(b, rotation).Post(api+"/principals/ann/rotate", nil).Want(200))
	second.Get(api + "/principals").Want(401)
	previous := signInWith(b, rotation)
	previous.Post(api+"/principals/ann/rotate", nil).Want(403, "newest secret")
	assert.NotContains(t, b.Root.Get(api+"/principals/ann").Want(200).Body, "pbkdf2")

	third := signInWith(b, b.Root.Post(api+"/principals/ann/reset", nil).Want(200))
	previous.Get(api + "/principals").Want(401)
	newest.Get(api + "/principals").Want(401)
	b.Root.Post(api+"/principals/ann/reset", `{"clientId":"declared"}`).Want(409, "same client id")
	b.Root.Post(api+"/principals/ann/reset", `{"clientId":"migrated","clientSecret":"chosen"}`).Want(200)
	third.Get(api + "/principals").Want(401)
	fourth := b.Anonymous().SignIn("migrated", "chosen")
	b.Root.Delete(api + "/principals/ann").Want(204)
	fourth.Get(api + "/principals").Want(401)
}

func TestWhatAFileOwnsIsRefusedAndWhatIsBesideItStays(t *testing.T) {
	b := brokertest.Start(t, config)
	const why = "declared in the file"
	for _, path := range []string{"/catalogs/lake", "/principals/declared", "/principal-roles/engineers", "/catalogs/lake/catalog-roles/readers"} {
		b.Root.Do(put, api+path, `{"currentEntityVersion":1,"properties":{"k":"v"}}`).Want(409, why)
		b.Root.Delete(api+path).Want(409, why)
	}
	b.Root.Delete(api+"/principals/declared/principal-roles/engineers").Want(409, why)
	b.Root.Delete(api+"/principal-roles/engineers/catalog-roles/lake/readers").Want(409, why)
	b.Root.Post(api+"/principals/declared/reset", nil).Want(409, why)
	b.As("declared").Post(api+"/principals/declared/rotate", nil).Want(409, why)
	b.Root.Do(put, grantsOf("lake", "readers"), grant("TABLE_READ_DATA namespace sales")).Want(201)
	b.Root.Post(grantsOf("lake", "readers")+"?cascade=true", grant("TABLE_READ_DATA catalog")).Want(409, why)

	b.Root.Do(put, grantsOf("lake", "readers"), grant("VIEW_LIST catalog")).Want(201)
	b.Root.Post(api+"/principal-roles", named("principalRole", "made")).Want(201)
	b.Apply(strings.Replace(config, "members: [engineers]", "members: [engineers, made]", 1))
	b.Root.Get(grantsOf("lake", "readers")).Want(200, "VIEW_LIST", "TABLE_READ_DATA")
	b.Root.Delete(api+"/principal-roles/made").Want(409, why)
}

func TestANativeCatalogIsDeletedOnlyWhenEmpty(t *testing.T) {
	b := brokertest.Start(t, config)
	b.Root.Post(api+"/catalogs", localCatalog(b, "made")).Want(201)
	b.Root.CreateNamespace("made", "a")
	b.Root.Delete(api+"/catalogs/made").Want(400, "not empty")
	b.Root.Do(put, own+"/catalogs/made", `{"mounts":{"m":{"catalog":"lake"}}}`).Want(400, "cannot become")
	b.Root.Delete("made/namespaces/a").Want(204)
	b.Root.Delete(api + "/catalogs/made").Want(204)
}

func TestExplainWhoAndChanges(t *testing.T) {
	b := brokertest.Start(t, config)
	const orders = "path=lake&path=sales&path=orders"
	declared, ann := b.As("declared"), user(b, "lake", "ann", "TABLE_LIST catalog")
	b.Root.Get(own+"/explain?principal=declared&operation=load-table&"+orders).Want(200, `"allowed":true`, `"catalog-role":"readers"`)
	b.Root.Get(own+"/explain?principal=ann&operation=CREATE_PRINCIPAL").Want(200, `"missing":["PRINCIPAL_CREATE"]`)
	b.Root.Get(own+"/explain?principal=ann&operation=LOAD_VIEW&"+orders).Want(200, `"type":"view"`, `"status":404`)
	b.Root.Get(own + "/explain?principal=nobody&operation=LOAD_TABLE&" + orders).Want(404)
	ann.Get(own+"/explain?operation=LOAD_TABLE&"+orders).Want(200, `"missing":["TABLE_READ_PROPERTIES"]`)
	ann.Get(own+"/explain?operation=FLY&"+orders).Want(400, "Unknown operation")
	ann.Get(own + "/explain?principal=declared&operation=LOAD_TABLE&" + orders).Want(403)
	ann.Get(own + "/who?" + orders).Want(403)
	assert.Equal(t, []string{"ann", "declared", "root"}, b.Root.Get(own+"/who?"+orders).Want(200).Strings("holders.#.principal"))
	declared.Get(own+"/catalogs").Want(200, `{"catalogs":[{"name":"lake","type":"native"}]}`)

	b.Root.With("X-Request-Id", "ticket-7").Post(grantsOf("lake", "ann"), grant("TABLE_LIST catalog")).Want(201)
	changes := b.Root.Get(own + "/changes?actor=root&object=TABLE_LIST&since=2020-01-01T00:00:00Z").Want(200)
	assert.Equal(t, []string{"REVOKE_ON_CATALOG", "GRANT_ON_CATALOG"}, changes.Strings("changes.#.operation"))
	assert.Equal(t, "ticket-7", changes.Get("changes.0.request-id").Str)
	b.Root.Get(own+"/changes?since=yesterday").Want(400, "since must be")
	tenant := b.Anonymous().With("Polaris-Realm", "tenant").SignIn("root", brokertest.Secret)
	assert.NotContains(t, tenant.Get(own+"/changes").Want(200).Body, "lake")

	b.Restart()
	audit, err := os.ReadFile(filepath.Join(b.Dir, "data", "audit.log"))
	require.NoError(t, err)
	assert.Regexp(t, `ticket-7.*"root".*REVOKE_ON_CATALOG.*TABLE_LIST on catalog lake to lake/ann.*allowed`, string(audit))
	assert.Regexp(t, `"ann".*EXPLAIN_ACCESS.*denied`, string(audit))
}
