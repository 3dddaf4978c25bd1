//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

// vendorCatalog is a catalog in which etl may do anything, and analyst may read one table.
func vendorCatalog(name, settings string) string {
	return "  " + name + ":\n" + settings + `    roles:
      writers: {members: [engineers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}
      readers: {members: [analysts], grants: [{namespace: [` + name + `], table: orders, privileges: [TABLE_READ_DATA]}]}
`
}

const vendorPrincipals = `principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
  analyst: {secret: analyst-secret-for-tests, roles: [analysts]}
catalogs:
`

// liveAndDie takes two tables through their lives, in a namespace that has the catalog's name. It returns the
// location of the one that it purges.
func liveAndDie(t *testing.T, b broker, catalog string, settings properties) (purged string) {
	writer, reader := b.pyiceberg(t, catalog, "etl"), b.pyiceberg(t, catalog, "analyst")
	writer.settings, reader.settings = merged(writer.settings, settings), merged(reader.settings, settings)
	orders, scratch := catalog+".orders", catalog+".scratch"
	writer.call("create_namespace", catalog)
	for _, table := range []string{orders, scratch} {
		writer.call("create", table)
		writer.call("append", table, row{1, "anvil"})
	}
	writer.call("append", orders, row{2, "bolt"})
	reader.expect(orders, "1 anvil", "2 bolt")
	purged = b.login(t, "etl").load(t, catalog, scratch).Metadata.Location
	writer.call("drop", orders)
	writer.call("purge", scratch)
	require.Empty(t, writer.call("list_tables", catalog))
	return purged
}

func TestIntegrationNessie(t *testing.T) {
	nessie, s3 := testenv.SharedNessie(t), testenv.SharedMinIO(t)
	direct := session{base: nessie.Origin + "/"}
	_, main := direct.do(t, http.MethodGet, "api/v2/trees/main", "")
	_, reference, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(string(main)), "}"), ":")
	status, reply := direct.do(t, http.MethodPost, "api/v2/trees?name=dev&type=BRANCH", reference)
	require.Equal(t, http.StatusOK, status, "%s", reply)

	connection := testenv.VendorConnections(t, nessie.Origin)["Nessie"]
	b := startBroker(t, vendorPrincipals+vendorCatalog("keys", connection)+vendorCatalog("signed", connection)+
		vendorCatalog("dev", strings.Replace(connection, "/main", "/dev", 1))+
		vendorCatalog("minted", connection+`    storage: {warehouse: "s3://warehouse/nessie", endpoint: "${S3_ENDPOINT}", region: us-east-1, path-style-access: true,
      access-key-id: "${S3_KEY}", secret-access-key: "${S3_SECRET}", vending: {provider: sts}}
`))
	ownKeys := merged(s3.Properties(), properties{"header.X-Iceberg-Access-Delegation": "vended-credentials"})
	t.Run("with the client's own keys", func(t *testing.T) { liveAndDie(t, b, "keys", ownKeys) })
	t.Run("with Nessie's signatures", func(t *testing.T) {
		owner := b.pyiceberg(t, "signed", "etl")
		owner.settings = merged(owner.settings, ownKeys)
		owner.call("create_namespace", "signed")
		owner.call("create", "signed.orders")
		owner.call("append", "signed.orders", row{1, "anvil"})
		writer, reader := b.pyiceberg(t, "signed", "etl"), b.pyiceberg(t, "signed", "analyst")
		require.Contains(t, b.connect(t, "pyiceberg", "signed", "etl").Text, "The upstream only signs")
		reader.expect("signed.orders", "1 anvil")

		orders := b.login(t, "etl").load(t, "signed", "signed.orders").Metadata.Location
		reader.refuse("SignError.*403", "write_file", "signed.orders", orders+"/data/file")
		status, reply := b.login(t, "etl").do(t, http.MethodPost, tablePath("signed", "signed.orders")+"/sign",
			`{"method":"PUT","region":"us-east-1","headers":{},"uri":"`+s3.Endpoint+strings.TrimPrefix(orders, "s3:/")+`/data/file"}`)
		require.Equal(t, http.StatusBadRequest, status, "%s", reply)
		require.Contains(t, string(reply), "obeys parts of a request", "MinIO does")
		writer.refuse("SignError.*403", "write_file", "signed.orders", orders+"2/data/file")
	})
	t.Run("with the broker's credentials", func(t *testing.T) { liveAndDie(t, b, "minted", nil) })

	t.Run("an applied append is not refused after the next has replaced its snapshot", func(t *testing.T) {
		py, etl := b.pyiceberg(t, "keys", "etl"), b.login(t, "etl")
		py.call("create_namespace", "resent")
		py.call("create", "resent.t")
		location := etl.load(t, "keys", "resent.t").Metadata.Location
		appendTo := func(parent string, id int) int {
			status, _ := etl.do(t, http.MethodPost, tablePath("keys", "resent.t"), fmt.Sprintf(`{
				"requirements":[{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":%s}],"updates":[
				{"action":"add-snapshot","snapshot":{"snapshot-id":%d,"sequence-number":%[2]d,"timestamp-ms":1700000000000,"schema-id":0,
					"manifest-list":"%s/metadata/%[2]d.avro","summary":{"operation":"append"}}},
				{"action":"set-snapshot-ref","ref-name":"main","type":"branch","snapshot-id":%[2]d}]}`, parent, id, location))
			return status
		}
		require.Equal(t, []int{200, 200, 200}, []int{appendTo("null", 1), appendTo("1", 2), appendTo("2", 3)})
		require.Equal(t, []int{500, 500, 200}, []int{appendTo("null", 1), appendTo("1", 2), appendTo("2", 3)}, "resends")
		require.Equal(t, []int{409, 409}, []int{appendTo("2", 4), appendTo("2", 4)}, "a real conflict")
	})

	t.Run("a catalog serves one branch", func(t *testing.T) {
		py, etl := b.pyiceberg(t, "dev", "etl"), b.login(t, "etl")
		py.call("create_namespace", "branched")
		py.call("create", "branched.t")
		for path, want := range map[string]int{"dev/namespaces/branched/tables/t": 200, "main/namespaces/branched": 404, "main/namespaces/branched/tables/t@dev": 200} {
			status, _ := direct.do(t, http.MethodGet, "iceberg/v1/"+path, "")
			require.Equal(t, want, status, path)
		}
		for _, method := range []string{http.MethodGet, http.MethodDelete} {
			status, reply := etl.do(t, method, "keys/namespaces/branched/tables/t@dev", "")
			require.Equal(t, http.StatusNotFound, status, "%s", reply)
		}
		left, _ := direct.do(t, http.MethodGet, "iceberg/v1/dev/namespaces/branched/tables/t", "")
		require.Equal(t, http.StatusOK, left)
		status, reply := etl.do(t, http.MethodPost, tablePath("dev", "branched.t"), `{"requirements":[],"updates":[
			{"action":"add-snapshot","snapshot":{"snapshot-id":1,"sequence-number":1,"timestamp-ms":1,"manifest-list":"s3://warehouse/1.avro","summary":{"operation":"append"}}},
			{"action":"set-snapshot-ref","ref-name":"audit","type":"branch","snapshot-id":1}]}`)
		require.Equal(t, http.StatusNotAcceptable, status, "%s", reply)
		require.Empty(t, etl.load(t, "dev", "branched.t").Metadata.Snapshots)

		// Nessie takes its own URL for a table on any branch, and registers that under the name in the URL.
		status, reply = etl.do(t, http.MethodPost, "keys/namespaces/keys/register",
			`{"name":"copy","metadata-location":"`+nessie.Origin+`/catalog/v1/trees/dev/snapshot/branched.t?format=iceberg"}`)
		require.Equal(t, http.StatusBadRequest, status, "%s", reply)
		require.Contains(t, string(reply), "Invalid location")
	})
}

func TestIntegrationUnity(t *testing.T) {
	unity := testenv.SharedUnity(t)
	b := startBroker(t, vendorPrincipals+vendorCatalog("unity", testenv.VendorConnections(t, unity.Origin)["Unity Catalog"]))
	purged := liveAndDie(t, b, "unity", nil)
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(strings.TrimPrefix(purged, "file://"), "data"))
		return os.IsNotExist(err)
	}, 2*time.Minute, 100*time.Millisecond, "Unity deletes a purged table's files")

	py := b.pyiceberg(t, "unity", "etl")
	py.call("create", "unity.managed")
	py.call("create_at", "unity.external", "file://"+unity.External+"/external")
	for _, kind := range []string{"managed", "external"} {
		_, reply := session{base: unity.API}.do(t, http.MethodGet, "/tables/lake.unity."+kind, "")
		require.Contains(t, string(reply), `"table_type":"`+strings.ToUpper(kind)+`"`)
	}
	py.call("create_namespace", "other")
	py.refuse("UnsupportedOperationException.*another namespace", "rename", "unity.managed", "other.managed")
}

func TestIntegrationSeaweedFSConnection(t *testing.T) {
	connection := testenv.VendorConnections(t, testenv.SharedSeaweedFS(t).URI)["SeaweedFS"]
	py := startBroker(t, vendorPrincipals+vendorCatalog("weed", connection)).pyiceberg(t, "weed", "etl")
	py.call("create_namespace", "weed")
	py.call("create", "weed.orders")
	require.Equal(t, []string{"orders"}, py.call("list_tables", "weed"))
}
