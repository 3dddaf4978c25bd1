package console_test

import (
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

const (
	orders    = "catalog=lake&namespace=sales&table=orders"
	newSecret = `id="new-secret">([^<]*)`
	// staffed has an administrator of the catalog, one of a namespace, one who may only list, and a catalog of mounts.
	staffed = `principals:
  reader: {secret: $SECRET, roles: [analysts]}
  intern: {secret: $SECRET, roles: [interns]}
  keeper: {secret: $SECRET, roles: [keepers]}
  steward: {secret: $SECRET, roles: [stewards]}
  lister: {secret: $SECRET, roles: [listers]}
catalogs:
  all:
    mounts: {shop: {catalog: lake, namespace: [sales]}}
  lake:
    storage: {warehouse: "file://$DIR/lake"}
    roles:
      keeping: {members: [keepers], grants: [{privileges: [CATALOG_MANAGE_ACCESS]}]}
      stewarding: {members: [stewards], grants: [{namespace: [sales], privileges: [CATALOG_MANAGE_ACCESS]}]}
      listing: {members: [listers], grants: [{privileges: [TABLE_LIST, VIEW_LIST, POLICY_LIST]}]}
`
)

func startStaffed(t *testing.T) *brokertest.Broker {
	b := brokertest.Start(t, staffed)
	fill(b, "sales", "orders", "")
	fill(b, "hr", "salaries", "")
	return b
}

func (v *visitor) grant(on, privilege string, more ...string) answer {
	v.t.Helper()
	return v.post("browse?tab=access&"+on, append(more, "do", "grant", "on", on, "privilege", privilege)...)
}

func changeLog(b *brokertest.Broker) string { return b.Root.Get("/api/icebroker/v1/changes").Body }

func TestAGrantToATeamGivesWhatWasShownAndNoMore(t *testing.T) {
	b := startStaffed(t)
	root, intern, reader := signIn(t, b, "root"), b.As("intern"), b.As("reader")
	root.get("browse?tab=access&" + orders).want(200).lacks(`<option value="catalog_admin"`)
	before := changeLog(b)
	root.grant(orders, "TABLE_READ_DATA", "role", "interns").
		want(200, "Grant TABLE_READ_DATA to interns?", "on the table lake.sales.orders", "TABLE_READ_PROPERTIES").lacks("TABLE_DROP.")
	assert.Equal(t, before, changeLog(b))

	// The role with the obvious name is another team's, and gives more.
	root.post("browse?catalog=lake", "do", "create-catalog-role", "catalog-role", "interns_grants").want(200)
	root.post("catalog-role?catalog=lake&catalog-role=interns_grants", "do", "assign", "role", "analysts", "confirmed", "yes").want(200)
	root.grant("catalog=lake&namespace=hr", "TABLE_DROP", "catalog-role", "interns_grants").want(200, "It is held by analysts.")
	root.grant("catalog=lake&namespace=hr", "TABLE_DROP", "catalog-role", "interns_grants", "confirmed", "yes").want(200, "Access is granted")

	root.grant(orders, "TABLE_READ_DATA", "role", "interns", "confirmed", "yes").want(200, "interns → interns_grants_2 → TABLE_READ_DATA")
	root.grant(orders, "TABLE_WRITE_DATA", "role", "interns", "confirmed", "yes").want(200, "interns → interns_grants_2 → TABLE_WRITE_DATA")
	intern.Get("lake/namespaces/sales/tables/orders").Want(200)
	intern.Delete("lake/namespaces/hr/tables/salaries").Want(404)
	reader.Get("lake/namespaces/sales/tables/orders").Want(404)
}

func TestARefusedFormStoresNothing(t *testing.T) {
	b := startStaffed(t)
	b.Root.Post("/api/management/v1/principal-roles", `{"principalRole":{"name":"outside","federated":true}}`).Want(201)
	root, keeper, before := signIn(t, b, "root"), signIn(t, b, "keeper"), changeLog(b)
	for _, confirmed := range []string{"", "yes"} {
		assert.Contains(t, keeper.grant(orders, "TABLE_READ_DATA", "role", "typo", "confirmed", confirmed).want(404).errorAt("role"), "typo")
		assert.Contains(t, keeper.grant(orders, "TABLE_READ_DATA", "catalog-role", "typo", "confirmed", confirmed).want(404).errorAt("catalog-role"), "typo")
	}
	signIn(t, b, "steward").grant(orders, "TABLE_READ_DATA", "role", "interns", "confirmed", "yes").want(403)
	for _, role := range []string{"outside", "system$x", "a\x00b"} {
		assert.NotEmpty(t, root.post("principals", "do", "create-principal", "principal", "etl", "role", role).want(400).errorAt("role"), role)
	}
	assert.NotEmpty(t, root.post("principals", "do", "create-principal", "principal", "system$x", "role", "new").want(400).errorAt("principal"))
	assert.NotEmpty(t, root.post("principals", "do", "create-principal", "principal", "reader", "role", "new").want(409).errorAt("principal"))
	assert.Equal(t, before, changeLog(b))
}

func TestAFormThatIsSentTwiceGivesOneAnswer(t *testing.T) {
	b := brokertest.Start(t, "")
	root := signIn(t, b, "root")
	once := func(page string) string { return root.get(page).all(`name="once" value="([^"]*)`)[0] }
	twice := func(page string, form ...string) (answers [2]answer) {
		form = append(form, "confirmed", "yes", "once", once(page))
		var senders sync.WaitGroup
		for i := range answers {
			senders.Go(func() { answers[i] = root.post(page, form...) })
		}
		senders.Wait()
		return answers
	}
	oneSecret := func(answers [2]answer) string {
		secrets := answers[0].want(200).all(newSecret)
		require.Equal(t, secrets, answers[1].want(200).all(newSecret))
		return secrets[0]
	}
	b.Anonymous().SignIn("etl", oneSecret(twice("principals", "do", "create-principal", "principal", "etl", "role", "jobs")))
	b.Anonymous().SignIn("etl", oneSecret(twice("principal?principal=etl", "do", "rotate-secret")))
	for _, got := range twice("principal?principal=etl", "do", "delete-principal") {
		got.want(200, "The principal is deleted")
	}

	// Root's rotation ends its session, so the second sending finds none.
	page, form := "principal?principal=root", []string{"do", "rotate-secret", "confirmed", "yes", "once", once("principals")}
	secret := root.post(page, form...).want(200).all(newSecret)[0]
	root.post(page, form...).want(200, secret, "Sign in with it")
	newVisitor(t, b).post(page, form...).want(200, "the form was not saved").lacks(secret)
	root.post(page, append(form, "more", "x")...).want(200, "the form was not saved").lacks(secret)
	b.Anonymous().SignIn("root", secret)
}

func TestOnlyAnActionLeadsToItsNotice(t *testing.T) {
	b := brokertest.Start(t, "")
	root := signIn(t, b, "root")
	root.get("principals?done=delete-principal").want(200).lacks("is deleted")
	address := root.post("roles", "do", "create-role", "role", "team").want(200, "The role is created").Request.URL.RequestURI()
	signIn(t, b, "root").get(address).want(200).lacks("is created")
}

func TestTheAccessTabOmitsNoGrant(t *testing.T) {
	b := startStaffed(t)
	root := signIn(t, b, "root")
	root.post("roles", "do", "create-role", "role", "empty").want(200)
	root.grant(orders, "TABLE_WRITE_DATA", "role", "empty", "confirmed", "yes").want(200, "nobody has yet", "empty → empty_grants → TABLE_WRITE_DATA")
	root.grant("catalog=lake&namespace=sales", "TABLE_READ_DATA", "role", "analysts", "confirmed", "yes").want(200)
	root.get("browse?tab=access&catalog=lake").want(200, "Grants beneath it", "TABLE_READ_DATA on lake.sales Revoke", "TABLE_WRITE_DATA on lake.sales.orders")
	root.get("browse?tab=access&catalog=lake&namespace=hr").want(200).lacks("analysts_grants →", "empty_grants</a>")
	root.get("browse?tab=access&catalog=all").want(200, "Through its mounts shop keeper, lister, reader, root, steward. Grants on parts of it: 1")

	root.get("browse?tab=access&catalog=lake&namespace=sales&table=typo").want(404, "This table does not exist", "analysts_grants").lacks("Grant access", "tab=schema")
	root.get("browse?tab=access&catalog=lake&namespace=typo").want(404, "This namespace does not exist")
	root.get("browse?tab=access&catalog=lake&namespace=sales&table=orders_delta").want(200, "Grant access")
}

func TestTheAdministratorOfANamespaceHasItsAccessTab(t *testing.T) {
	b := startStaffed(t)
	steward := signIn(t, b, "steward")
	assert.Contains(t, steward.get("browse?catalog=lake&namespace=sales").want(200).html, "tab=access")
	steward.grant(orders, "TABLE_READ_DATA", "catalog-role", "listing", "confirmed", "yes").want(200, "listers → listing → TABLE_READ_DATA").lacks("Revoke", "To the team")
	steward.get("browse?catalog=lake").want(200).lacks("tab=access")
	steward.get("browse?tab=access&catalog=lake").want(403)
	steward.get("browse?tab=access&catalog=lake&namespace=hr").want(403)
}

func TestNoLinkOrButtonCanOnlyFail(t *testing.T) {
	b := startStaffed(t)
	signIn(t, b, "root").grant(orders, "TABLE_READ_DATA", "role", "analysts", "confirmed", "yes").want(200)
	for _, principal := range []string{"reader", "lister", "steward", "keeper", "root"} {
		v, buttons := signIn(t, b, principal), map[string]string{}
		for queue, seen := []string{"/console/"}, map[string]bool{}; len(queue) > 0; queue = queue[1:] {
			page := v.get(queue[0])
			require.Equal(t, 200, page.StatusCode, "%s at %s: %s", principal, queue[0], page.text())
			for _, address := range page.all(`<a [^>]*href="([^"#][^"]*)`) {
				if !seen[address] {
					seen[address], queue = true, append(queue, address)
				}
			}
			for _, hidden := range page.all(`<form method="post">(.*?)<button class="small danger">`) {
				values := url.Values{}
				for _, pair := range (answer{html: hidden}).all(`name="([^"]*" value="[^"]*)`) {
					name, value, _ := strings.Cut(pair, `" value="`)
					values.Set(name, value)
				}
				values.Del("once")
				buttons[values.Encode()] = queue[0]
			}
		}
		// What the file declares, and what is built in, cannot be changed.
		for form, page := range buttons {
			assert.Contains(t, []string{"keeper", "root"}, principal, "%s at %s", form, page)
			assert.NotRegexp(t, `CATALOG_MANAGE_ACCESS|role=service_admin|remove-member`, form, page)
		}
	}
}
