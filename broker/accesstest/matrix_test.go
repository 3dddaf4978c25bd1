package accesstest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/broker/brokertest"
	"icebroker/internal/model"
)

// Who may do what, spelled out from Polaris's rules, so that it does not share a mistake with policy's tables.
const (
	metadata      = " CATALOG_MANAGE_METADATA CATALOG_MANAGE_CONTENT"
	allNamespace  = " NAMESPACE_FULL_METADATA" + metadata
	allTable      = " TABLE_FULL_METADATA" + metadata
	allView       = " VIEW_FULL_METADATA" + metadata
	allPolicy     = " POLICY_FULL_METADATA" + metadata
	tableWriters  = " TABLE_WRITE_PROPERTIES TABLE_WRITE_DATA" + allTable
	tableChangers = " TABLE_MANAGE_STRUCTURE" + tableWriters
	dataWriters   = " TABLE_WRITE_DATA CATALOG_MANAGE_CONTENT"
)

type attempt struct {
	// request is a method and a path beneath the catalog, in the Iceberg API unless it starts with a slash.
	request string
	body    any
	// allowedBy lists the privileges of which any one, on the catalog, is enough.
	allowedBy string
	// undo puts things back, as root, after a success.
	undo *attempt
}

func commit(update string) string { return `{"requirements":[],"updates":[` + update + `]}` }

// attempts takes a metadata file that no table has.
func attempts(unregistered string) []attempt {
	const tables, table, view = "namespaces/db/tables", "namespaces/db/tables/t", "namespaces/db/views/v"
	const policies = polaris + "policies"
	db := []string{"db"}
	register := map[string]string{"name": "old", "metadata-location": unregistered}
	transaction := `{"table-changes":[{"identifier":{"namespace":["db"],"name":"t"},` + commit(`{"action":"set-properties","updates":{"k":"v"}}`)[1:] + `]}`
	createTable, createView := attempt{request: "POST " + tables, body: brokertest.Table("t")}, attempt{request: "POST namespaces/db/views", body: brokertest.View("v")}
	return []attempt{
		{"POST namespaces", `{"namespace":["made"]}`, "NAMESPACE_CREATE" + allNamespace, &attempt{request: "DELETE namespaces/made"}},
		{"DELETE namespaces/spare", nil, "NAMESPACE_DROP" + allNamespace, &attempt{request: "POST namespaces", body: `{"namespace":["spare"]}`}},
		{"POST " + tables, brokertest.Table("made"), "TABLE_CREATE" + allTable, &attempt{request: "DELETE " + tables + "/made"}},
		{"GET " + table, nil, "TABLE_READ_PROPERTIES TABLE_READ_DATA" + tableWriters, nil},
		{"GET " + table + "/credentials", nil, "TABLE_READ_DATA" + dataWriters, nil},
		{"POST " + table + "/plan", "{}", "TABLE_READ_DATA" + dataWriters, nil},
		{"GET namespaces/db/functions", nil, "VIEW_LIST VIEW_CREATE VIEW_READ_PROPERTIES VIEW_WRITE_PROPERTIES" + allView, nil},
		{"POST " + table + "/sign", `{"method":"GET","region":"us-east-1","uri":"https://s3.invalid/b/k","headers":{}}`, "TABLE_READ_DATA" + dataWriters, nil},
		{"POST " + table + "/metrics", `{"report-type":"scan-report"}`, "TABLE_READ_DATA" + dataWriters, nil},
		{"POST " + table + "/metrics", `{"report-type":"commit-report"}`, dataWriters, nil},
		{"POST " + table, commit(`{"action":"set-properties","updates":{"k":"v"}}`), "TABLE_SET_PROPERTIES" + tableChangers, nil},
		{"POST " + table, commit(`{"action":"remove-properties","removals":["k"]}`), "TABLE_REMOVE_PROPERTIES" + tableChangers, nil},
		{"POST " + table, commit(`{"action":"remove-snapshot-ref","ref-name":"b"}`), "TABLE_REMOVE_SNAPSHOT_REF" + tableChangers, nil},
		{"POST " + table, commit(`{"action":"set-default-spec","spec-id":0}`), tableWriters, nil},
		{"DELETE " + table, nil, "TABLE_DROP" + allTable, &createTable},
		{"DELETE " + table + "?purgeRequested=true", nil, "CATALOG_MANAGE_CONTENT", &createTable},
		{"POST tables/rename", brokertest.Rename(db, "t", "u"), allTable, &attempt{request: "POST tables/rename", body: brokertest.Rename(db, "u", "t")}},
		{"POST namespaces/db/properties", `{"updates":{"k":"v"}}`, "NAMESPACE_WRITE_PROPERTIES" + allNamespace, nil},
		{"POST namespaces/db/views", brokertest.View("made"), "VIEW_CREATE" + allView, &attempt{request: "DELETE namespaces/db/views/made"}},
		{"GET " + view, nil, "VIEW_READ_PROPERTIES VIEW_WRITE_PROPERTIES" + allView, nil},
		{"POST " + view, commit(`{"action":"set-properties","updates":{"k":"v"}}`), "VIEW_WRITE_PROPERTIES" + allView, nil},
		{"DELETE " + view, nil, "VIEW_DROP" + allView, &createView},
		{"POST views/rename", brokertest.Rename(db, "v", "w"), allView, &attempt{request: "POST views/rename", body: brokertest.Rename(db, "w", "v")}},
		{"POST namespaces/db/register", register, "CATALOG_MANAGE_CONTENT", &attempt{request: "DELETE " + tables + "/old"}},
		{"POST transactions/commit", transaction, "TABLE_SET_PROPERTIES" + tableChangers, nil},
		{"POST " + policies, policy("made"), "POLICY_CREATE" + allPolicy, &attempt{request: "DELETE " + policies + "/made"}},
		{"GET " + policies + "/p", nil, "POLICY_READ POLICY_WRITE" + allPolicy, nil},
		{"PUT " + policies + "/p", `{"current-policy-version":0}`, "POLICY_WRITE" + allPolicy, nil},
		{"DELETE " + policies + "/p", nil, "POLICY_DROP" + allPolicy, &attempt{request: "POST " + policies, body: policy("p")}},
	}
}

const polaris = "/api/catalog/polaris/v1/c/namespaces/db/"

func policy(name string) map[string]string {
	return map[string]string{"name": name, "type": "system.snapshot-expiry", "content": `{"enable":true}`}
}

func (a attempt) by(client *brokertest.Client) *brokertest.Reply {
	method, path, _ := strings.Cut(a.request, " ")
	if !strings.HasPrefix(path, "/") {
		path = "c/" + path
	}
	return client.Do(method, path, a.body)
}

// checkMatrix tries every operation with every privilege, each held alone, on a catalog with the given settings.
// A catalog that can change generic tables also gets the attempts on those.
func checkMatrix(t *testing.T, settings string, generic ...attempt) {
	privileges := model.Grantable(model.KindCatalog)
	principals, roles := "principals:\n", ""
	for _, privilege := range privileges {
		principals += fmt.Sprintf("  %s: {secret: $SECRET, roles: [%[1]s]}\n", privilege)
		roles += fmt.Sprintf("      %s: {members: [%[1]s], grants: [{privileges: [%[1]s]}]}\n", privilege)
	}
	b := brokertest.Start(t, principals+"catalogs:\n  c:\n    "+strings.ReplaceAll(settings, "\n", "\n    ")+"\n    roles:\n"+roles)
	b.Root.CreateNamespace("c", "db")
	b.Root.CreateNamespace("c", "spare")
	b.Root.Post("c/namespaces/db/tables", brokertest.Table("t")).Want(http.StatusOK)
	b.Root.Post("c/namespaces/db/views", brokertest.View("v")).Want(http.StatusOK)
	b.Root.Post(polaris+"policies", policy("p")).Want(http.StatusOK)
	unregistered := b.Root.Post("c/namespaces/db/tables", brokertest.Table("old")).Want(http.StatusOK).Get("metadata-location").Str
	b.Root.Delete("c/namespaces/db/tables/old").Want(http.StatusNoContent)
	if len(generic) > 0 {
		createGeneric.by(b.Root).Want(http.StatusOK)
	}

	for _, privilege := range privileges {
		holder := b.As(string(privilege))
		for _, a := range append(attempts(unregistered), generic...) {
			reply := a.by(holder)
			if slices.Contains(strings.Fields(a.allowedBy), string(privilege)) {
				// Local files have nothing to sign, which only a caller who may sign is told.
				allowed := reply.Status < 300 || strings.Contains(reply.Body, "offers no remote signing")
				assert.True(t, allowed, "%s with %s: %s", a.request, privilege, reply.Body)
			} else {
				assert.Contains(t, []int{403, 404}, reply.Status, "%s with %s: %s", a.request, privilege, reply.Body)
			}
			if reply.Status < 300 && a.undo != nil {
				assert.Less(t, a.undo.by(b.Root).Status, 300, "undoing %s", a.request)
			}
		}
		for kind, name := range map[string]string{"table": "t", "view": "v"} {
			sees := strings.HasPrefix(string(privilege), strings.ToUpper(kind)) || strings.HasPrefix(string(privilege), "CATALOG_MANAGE")
			listed := holder.Get("c/namespaces/db/" + kind + "s").Strings("identifiers.#.name")
			probed := holder.Do(http.MethodHead, "c/namespaces/db/"+kind+"s/"+name, nil).Status
			assert.Equal(t, []bool{sees, sees}, []bool{slices.Contains(listed, name), probed == http.StatusNoContent}, "seeing a %s with %s", kind, privilege)
		}
	}
}

const localStorage = `storage: {warehouse: "file://$DIR/lake"}`

var createGeneric = attempt{request: "POST " + polaris + "generic-tables", body: `{"name":"g","format":"csv"}`}

func TestMatrixOnANativeCatalog(t *testing.T) {
	const generic = polaris + "generic-tables"
	checkMatrix(t, localStorage,
		attempt{"POST " + generic, `{"name":"made","format":"csv"}`, "TABLE_CREATE" + allTable, &attempt{request: "DELETE " + generic + "/made"}},
		attempt{"GET " + generic + "/g", nil, "TABLE_READ_PROPERTIES TABLE_READ_DATA" + tableWriters, nil},
		attempt{"DELETE " + generic + "/g", nil, "TABLE_DROP" + allTable, &createGeneric},
	)
}

func TestMatrixOnARESTCatalog(t *testing.T) {
	upstream := brokertest.Start(t, "catalogs:\n  lake:\n    "+localStorage)
	checkMatrix(t, fmt.Sprintf(`connection: {type: rest, uri: "%s/api/catalog", remote-catalog: lake, auth: {type: oauth2, client-id: root, client-secret: $SECRET}}
storage: {warehouse: "file://%s/lake"}`, upstream.URL, upstream.Dir))
}
