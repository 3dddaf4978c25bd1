package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/broker/brokertest"
)

func TestDestructiveActionsAskFirst(t *testing.T) {
	b := brokertest.Start(t, lake)
	root := signIn(t, b, "root")
	first := root.post("principals", "do", "create-principal", "principal", " etl ").want(200).all(`id="new-secret">([^<]*)`)[0]
	for _, action := range []string{"rotate-secret", "delete-principal"} {
		root.post("principal?principal=etl", "do", action).want(200, " etl?", "Cancel")
	}
	b.Anonymous().SignIn("etl", first)

	etl := newVisitor(t, b)
	etl.post("sign-in", "client-id", "etl", "client-secret", first).want(200, "Sign out")
	second := etl.post("principal?principal=etl", "do", "rotate-secret", "confirmed", "yes").want(200).all(`id="new-secret">([^<]*)`)[0]
	etl.get("").want(200, "Sign out")
	b.Anonymous().SignIn("etl", second)
	root.post("principal?principal=etl", "do", "rotate-secret", "confirmed", "yes").want(200)
	etl.get("").want(200, "Client secret").lacks("Sign out")

	root.post("principal?principal=etl", "do", "delete-principal", "confirmed", "yes").want(200, "The principal is deleted").lacks("etl")
	assert.Contains(t, root.post("principals", "do", "create-principal", "principal", "reader").want(409).errorAt("principal"), "exists")
	root.get("changes?principal=root&object=etl&operation=delete_principal").want(200, "DELETE_PRINCIPAL").lacks("CREATE_PRINCIPAL")
	root.get("requests?outcome=refused").want(200, "CREATE_PRINCIPAL").lacks("DELETE_PRINCIPAL")
}

func TestAReaderSeesOnlyWhatIsGrantedUntilItIsRevoked(t *testing.T) {
	b := brokertest.Start(t, lake)
	fill(b, "sales", "orders", "")
	fill(b, "hidden_ns", "orders", "")
	root, reader, table := signIn(t, b, "root"), signIn(t, b, "reader"), "catalog=lake&namespace=sales&table=orders"
	grant := []string{"on", table, "privilege", "TABLE_READ_DATA", "confirmed", "yes"}
	assert.Contains(t, root.post("browse?tab=access&"+table, append(grant, "do", "grant", "role", "typo")...).want(404).errorAt("role"), "typo")
	root.post("browse?tab=access&"+table, append(grant, "do", "grant", "role", "analysts")...).want(200, "analysts → analysts_grants")
	root.get("browse?tab=access&principal=reader&operation=WRITE_DATA&"+table).want(200, "Denied", "TABLE_WRITE_DATA")

	reader.get("").want(200, "lake").lacks("file://", "Audit")
	reader.get("browse?catalog=lake&namespace=sales").want(200, "orders").lacks("orders_", "expiry", "tab=access")
	reader.get("search?q=ORD").want(200, "lake.sales.orders").lacks("hidden_ns", "orders_")
	reader.get("browse?tab=details&"+table).want(200, "UUID")
	reader.get("browse?tab=access&" + table).want(403)
	reader.get("browse?catalog=lake&namespace=hidden_ns&table=orders").want(404)

	root.post("browse?tab=access&"+table, append(grant, "do", "revoke", "catalog-role", "analysts_grants")...).want(200, "The grant is revoked")
	reader.get("browse?" + table).want(403)
}

func TestMembershipsAndAssignmentsChangeUnlessAFileDeclaresThem(t *testing.T) {
	b := brokertest.Start(t, lake+"    roles: {readers: {members: [analysts], grants: [{privileges: [TABLE_READ_DATA]}]}}\n")
	root, nobody, readers := signIn(t, b, "root"), signIn(t, b, "nobody"), "catalog-role?catalog=lake&catalog-role=readers"
	for _, page := range []string{"principal?principal=reader", "role?role=analysts", readers} {
		root.get(page).want(200, "file: default").lacks("remove-member", "unassign", `value="revoke"`, "delete-")
	}
	root.post("roles", "do", "create-role", "role", "team").want(200, "No principal is in this role")
	assert.Contains(t, root.post("role?role=team", "do", "add-member", "principal", "typo").want(404).errorAt("principal"), "typo")
	root.post("role?role=team", "do", "add-member", "principal", "nobody ").want(200, "nobody Remove")
	root.post(readers, "do", "assign", "role", "team").want(200, "Assign readers to team?", "TABLE_READ_DATA on the catalog lake and all that it holds")
	root.post(readers, "do", "assign", "role", "team ", "confirmed", "yes").want(200, "team Revoke")
	nobody.get("browse?catalog=lake").want(200)
	root.post("role?role=team", "do", "unassign", "catalog", "lake", "catalog-role", "readers", "confirmed", "yes").want(200, "It holds none yet")
	nobody.get("browse?catalog=lake").want(403)
	root.post("principal?principal=nobody", "do", "remove-member", "role", "team", "confirmed", "yes").want(200, "It is in no role")
	root.post("role?role=team", "do", "delete-role", "confirmed", "yes").want(200, "The role is deleted").lacks("role=team")
}
