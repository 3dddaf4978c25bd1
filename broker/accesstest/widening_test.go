package accesstest

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/broker/brokertest"
)

func move(from, to, name string) string {
	return fmt.Sprintf(`{"source":{"namespace":[%q],"name":%q},"destination":{"namespace":[%q],"name":%[2]q}}`, from, name, to)
}

func TestARenameGivesItsCallerNoAccess(t *testing.T) {
	const (
		onHR      = "{namespace: hr, privileges: [TABLE_FULL_METADATA]}, "
		onSandbox = "{namespace: sandbox, privileges: [TABLE_FULL_METADATA, VIEW_FULL_METADATA]}, "
	)
	for name, c := range map[string]struct{ kind, grants, lacks string }{
		"a sandbox of one's own":      {"tables", onHR + "{namespace: sandbox, privileges: [CATALOG_MANAGE_CONTENT]}", "TABLE_READ_DATA"},
		"a grant on the new name":     {"tables", onHR + onSandbox + "{namespace: sandbox, table: tables, privileges: [TABLE_READ_DATA]}", "TABLE_READ_DATA"},
		"the right to grant there":    {"tables", onHR + onSandbox + "{namespace: sandbox, privileges: [CATALOG_MANAGE_ACCESS]}", "TABLE_READ_DATA"},
		"from reading to writing":     {"tables", onHR + "{privileges: [TABLE_READ_DATA]}, {namespace: sandbox, privileges: [CATALOG_MANAGE_CONTENT]}", "TABLE_WRITE_DATA"},
		"from dropping to loading":    {"tables", onSandbox + "{namespace: hr, privileges: [TABLE_DROP]}", "TABLE_READ_PROPERTIES"},
		"a view's SQL":                {"views", onSandbox + "{namespace: hr, privileges: [VIEW_DROP]}", "VIEW_READ_PROPERTIES"},
		"metadata alone on each side": {"tables", onHR + onSandbox, ""},
		"granting on each side":       {"tables", onHR + onSandbox + "{privileges: [CATALOG_MANAGE_ACCESS]}", ""},
		"less access afterwards":      {"tables", onSandbox + "{namespace: hr, privileges: [CATALOG_MANAGE_CONTENT]}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := startWithHR(t, "movers: {members: [movers], grants: ["+c.grants+"]}")
			reply := b.As("ann").Post("c/"+c.kind+"/rename", move("hr", "sandbox", c.kind))
			if c.lacks == "" {
				reply.Want(http.StatusNoContent)
				return
			}
			reply.Want(http.StatusForbidden, "lacks "+c.lacks)
			b.Root.Get("c/namespaces/hr/" + c.kind + "/" + c.kind).Want(http.StatusOK)
		})
	}

	t.Run("a token without the role that gains", func(t *testing.T) {
		b := startWithHR(t, "movers: {members: [movers], grants: ["+onHR+onSandbox+"]}, "+
			"others: {members: [others], grants: [{namespace: sandbox, privileges: [TABLE_READ_DATA]}]}")
		form := url.Values{"grant_type": {"client_credentials"}, "client_id": {"ann"}, "client_secret": {brokertest.Secret}, "scope": {"PRINCIPAL_ROLE:movers"}}
		token := b.Anonymous().With("Content-Type", "application/x-www-form-urlencoded").Post("oauth/tokens", form.Encode()).Want(http.StatusOK)
		b.Anonymous().With("Authorization", "Bearer "+token.Get("access_token").Str).
			Post("c/tables/rename", move("hr", "sandbox", "tables")).Want(http.StatusForbidden, "lacks TABLE_READ_DATA")
	})
}

// startWithHR serves the table hr.tables and the view hr.views. The principal ann has the roles movers and others.
func startWithHR(t *testing.T, catalogRoles string) *brokertest.Broker {
	b := brokertest.Start(t, "principals: {ann: {secret: $SECRET, roles: [movers, others]}}\ncatalogs: {c: {"+localStorage+", roles: {"+catalogRoles+"}}}")
	b.Root.CreateNamespace("c", "hr")
	b.Root.CreateNamespace("c", "sandbox")
	b.Root.Post("c/namespaces/hr/tables", brokertest.Table("tables", `"properties":{"note":"confidential"}`)).Want(http.StatusOK)
	b.Root.Post("c/namespaces/hr/views", brokertest.View("views")).Want(http.StatusOK)
	return b
}

func TestACommitShowsNothingToACallerWhoMayNotLoad(t *testing.T) {
	const table = "c/namespaces/hr/tables/tables"
	b := startWithHR(t, "movers: {members: [movers], grants: [{privileges: [TABLE_MANAGE_STRUCTURE]}]}")
	ann, uuid := b.As("ann"), b.Root.Get(table).Get("metadata.table-uuid").Str
	ann.Get(table).Want(http.StatusForbidden)

	for _, update := range []string{`{"action":"remove-properties","removals":["absent"]}`, `{"action":"set-properties","updates":{"k":"v"}}`} {
		assert.JSONEq(t, `{"metadata-location":"","metadata":{"format-version":1,"table-uuid":""}}`, ann.Post(table, commit(update)).Want(http.StatusOK).Body)
		b.Root.Post(table, commit(update)).Want(http.StatusOK, "confidential")
	}

	const probe = `"requirements":[{"type":"assert-table-uuid","uuid":"guess"}],"updates":[{"action":"remove-properties","removals":["k"]}]}`
	for path, body := range map[string]string{
		table:                   "{" + probe,
		"c/transactions/commit": `{"table-changes":[{"identifier":{"namespace":["hr"],"name":"tables"},` + probe + "]}",
	} {
		b.Root.Post(path, body).Want(http.StatusConflict, uuid)
		assert.NotContains(t, ann.Post(path, body).Want(http.StatusConflict, "CommitFailedException").Body, uuid)
	}
}

func TestACreatorWhoMayNotLoadSeesOnlyWhatItSent(t *testing.T) {
	const table = "c/namespaces/hr/tables/made"
	b := startWithHR(t, "movers: {members: [movers], grants: [{privileges: [TABLE_CREATE]}]}")
	ann := b.As("ann")
	staged := ann.Post("c/namespaces/hr/tables", brokertest.Table("made", `"stage-create":true`)).Want(http.StatusOK).Get("metadata")
	create := fmt.Sprintf(`{"requirements":[{"type":"assert-create"}],"updates":[{"action":"assign-uuid","uuid":%q},
		{"action":"add-schema","schema":%s},{"action":"set-current-schema","schema-id":-1},{"action":"set-location","location":%q},
		{"action":"add-snapshot","snapshot":{"snapshot-id":1,"sequence-number":1,"timestamp-ms":%d,"manifest-list":"file:///nowhere/1.avro",
			"summary":{"operation":"append"}}}]}`,
		staged.Get("table-uuid").Str, brokertest.Schema, staged.Get("location").Str, staged.Get("last-updated-ms").Int())
	ann.Post(table, create).Want(http.StatusOK, staged.Get("table-uuid").Str)

	b.Root.Post(table, commit(`{"action":"set-properties","updates":{"note":"confidential"}}`)).Want(http.StatusOK)
	assert.NotContains(t, ann.Post(table, create).Want(http.StatusInternalServerError, "CommitStateUnknownException").Body, "confidential")
}
