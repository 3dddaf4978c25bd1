//go:build integration

package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func TestIntegrationFromAMetastoreToAReader(t *testing.T) {
	metastore, minio := testenv.SharedMetastore(t), testenv.SharedMinIO(t)
	b, admin := brokertest.Start(t, ""), startBrowser(t)
	admin.signIn(b.URL, "root", brokertest.Secret)
	admin.click("New catalog", "Metastore URI")

	wrong := testenv.Loopback(testenv.FreePort(t))
	admin.fill("name", "legacy", "connection.uri", "thrift://"+wrong, "storage.warehouse", minio.Location("console"), "storage.endpoint", minio.Endpoint,
		"storage.region", minio.Region, "storage.access-key-id", minio.AccessKey, "storage.secret-access-key", minio.SecretKey)
	admin.do(chromedp.Click(chromedp.CSS(control("storage.path-style-access"))))
	admin.click("Test connection", "The test failed")
	assert.Contains(t, admin.eval(`document.querySelector(".steps .failed").innerText`), wrong)
	assert.Contains(t, admin.eval(`document.querySelector(".steps .failed .fix").innerText`), "Correct the connection's uri")
	assert.NotContains(t, admin.eval(`document.documentElement.outerHTML`), minio.SecretKey)

	blamed := func() string {
		return admin.eval(`[...document.querySelectorAll("[aria-invalid]")].map(e => e.name).join()`)
	}
	assert.Equal(t, "connection.uri", blamed())

	admin.fill("connection.uri", metastore.URI) // the secret is not typed again
	admin.click("Test connection", "The test passed")
	for _, mistake := range []struct{ field, wrong, right, advice string }{
		{"storage.secret-access-key", "wrong-secret", minio.SecretKey, "Correct the secret access key"},
		{"storage.access-key-id", "wrong-id", minio.AccessKey, "Correct the access key ID"},
		{"storage.warehouse", "s3://no-such-bucket/w", minio.Location("console"), "Create the bucket"},
	} {
		admin.fill(mistake.field, mistake.wrong)
		assert.NotContains(t, admin.text(), "The test passed")
		admin.click("Create catalog", mistake.advice)
		assert.Equal(t, mistake.field, blamed())
		admin.see("Save anyway")
		admin.fill(mistake.field, mistake.right)
		assert.NotContains(t, admin.text(), "Save anyway")
	}
	assert.True(t, admin.warnsOfLeaving())
	admin.click("Create catalog", "The catalog is saved")

	admin.click("Storage credentials", "Credentials for engines")
	admin.choose("storage.vending.provider", "sts")
	admin.see("Role ARN")
	admin.click("Test credentials", "is refused outside it")
	admin.click("Save", "The catalog is saved")

	b.Root.CreateNamespace("legacy", "sales")
	b.Root.Post("legacy/namespaces/sales/tables", brokertest.Table("orders", `"properties":{"comment":"<script>document.title='run'</script>"}`)).Want(200)
	b.Root.Post("legacy/namespaces/sales/tables", brokertest.Table("salaries")).Want(200)
	admin.do(chromedp.Navigate(b.URL + "/console/principals"))
	admin.fill("principal", "reader", "role", "analysts")
	admin.do(chromedp.DoubleClick(chromedp.CSS(`[value="create-principal"]`)))
	admin.see("The secret of reader")
	secret := admin.eval(`document.getElementById("new-secret").innerText`)

	admin.click("Catalogs", "Hive Metastore")
	admin.click("legacy", "Namespaces")
	admin.click("sales", "salaries")
	admin.click("orders", "<script>document.title='run'</script>")
	assert.Equal(t, "orders · icebroker", admin.eval(`document.title`))
	admin.click("Access", "Who can reach it")
	admin.tabTo("role")
	admin.do(chromedp.KeyEvent("analysts\r"))
	admin.see("Its members gain this, and nothing else")
	admin.tabTo("Grant")
	admin.do(chromedp.KeyEvent("\r"))
	admin.see("analysts → analysts_grants → TABLE_READ_DATA")

	engine := b.Anonymous().SignIn("reader", secret).With("X-Iceberg-Access-Delegation", "vended-credentials")
	engine.Get("legacy/namespaces/sales/tables/orders").Want(200, "s3.session-token")
	engine.Get("legacy/namespaces/sales/tables/salaries").Want(404)
	reader := startBrowser(t)
	reader.signIn(b.URL, "reader", secret)
	reader.click("legacy", "Namespaces")
	reader.click("sales", "orders")
	assert.NotContains(t, reader.text(), "salaries")

	admin.click("Revoke", "Revoke TABLE_READ_DATA from analysts_grants?")
	engine.Get("legacy/namespaces/sales/tables/orders").Want(200)
	admin.click("Revoke", "The grant is revoked")
	engine.Get("legacy/namespaces/sales/tables/orders").Want(403)
}

func TestIntegrationAFormOutlivesItsSession(t *testing.T) {
	b, admin := brokertest.Start(t, "  file-roots: [$DIR]\n"), startBrowser(t)
	admin.signIn(b.URL, "root", brokertest.Secret)
	admin.click("New catalog", "Metastore URI")
	assert.False(t, admin.warnsOfLeaving())
	admin.do(chromedp.Click(chromedp.CSS(`[name=backend][value=native]`)))
	admin.choose("cloud", "file")
	admin.fill("name", "own", "storage.warehouse", "file://"+b.Dir+"/own")
	elsewhere := func(path, body string) {
		admin.eval(fmt.Sprintf(`fetch(%q, {method: "POST", body: new URLSearchParams(%q)}).then(() => document.body.append(%[1]q)); ""`, path, body))
		admin.see(path)
	}
	elsewhere("/console/sign-out", "")
	admin.click("Create catalog", "Your session has ended")
	elsewhere("/console/sign-in", form("client-id", "root", "client-secret", brokertest.Secret))
	admin.click("Create catalog", "The catalog is saved")
}

func TestIntegrationACardThatIsBeingCheckedUpdatesItself(t *testing.T) {
	release := make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer upstream.Close()
	defer close(release)
	b, admin := brokertest.Start(t, `catalogs: {slow: {connection: {type: rest, uri: "`+upstream.URL+`"}}}`), startBrowser(t)
	admin.signIn(b.URL, "root", brokertest.Secret)
	admin.see("The upstream did not answer within")
}

func TestIntegrationAMissingBucketIsNotHealthy(t *testing.T) {
	minio := testenv.SharedMinIO(t)
	b := brokertest.Start(t, "catalogs:\n  lost:\n    storage: "+storageIn(minio, "s3://no-such-bucket/w"))
	signIn(t, b, "root").await("", "lost degraded").want(200, "NoSuchBucket")
}

func TestIntegrationLongNamesFitAPhone(t *testing.T) {
	b, phone, long := brokertest.Start(t, lake), startBrowser(t), strings.Repeat("long_name_", 20)
	root := signIn(t, b, "root")
	root.post("principals", "do", "create-principal", "principal", long, "role", long).want(200)
	root.grant("catalog=lake", "TABLE_READ_DATA", "role", long, "confirmed", "yes").want(200)
	root.await("requests", "GRANT_ON_CATALOG")
	phone.do(chromedp.EmulateViewport(375, 700))
	phone.signIn(b.URL, "root", brokertest.Secret)
	for _, page := range []string{"browse?catalog=lake&tab=access", "changes", "requests"} {
		phone.do(chromedp.Navigate(b.URL + "/console/" + page))
		phone.see("long_name_")
		assert.Equal(t, "0", phone.eval(`String([...document.querySelectorAll("html, .scroll")].filter(e => e.scrollWidth > e.clientWidth).length)`), page)
	}
}

func TestIntegrationASurveyOffersToAdoptADirectory(t *testing.T) {
	minio := testenv.SharedMinIO(t)
	warehouse := minio.Location("survey")
	catalog := "catalogs:\n  lake:\n    roles: {all: {members: [service_admin], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}}\n    storage: " + storageIn(minio, warehouse)
	upstream := brokertest.Start(t, catalog)
	upstream.Root.CreateNamespace("lake", "sales")
	upstream.Root.Post("lake/namespaces/sales/tables", brokertest.Table("orders")).Want(200)
	upstream.Root.Post("lake/namespaces/sales/tables", brokertest.Table("neighbor", `"properties":{"write.data.path":"`+warehouse+`/elsewhere"}`)).Want(200)
	b := brokertest.Start(t, catalog+`
    connection: {type: rest, uri: "`+upstream.URL+`/api/catalog", remote-catalog: lake, auth: {type: oauth2, client-id: root, client-secret: $SECRET}}
principals:
  writer: {secret: $SECRET, roles: [writers]}`)
	root, place := signIn(t, b, "root"), warehouse+"/elsewhere"
	survey := root.get("browse?catalog=lake&tab=survey").want(200).all(`href="([^"]*)">Start a survey`)[0]
	root.await(survey, "No table needs attention Tables surveyed: 2")

	// A table's metadata is doubted once someone with rights on it alone could have written it.
	root.grant(orders, "TABLE_WRITE_DATA", "role", "writers", "confirmed", "yes").want(200)
	b.As("writer").With("X-Iceberg-Access-Delegation", "vended-credentials").Get("lake/namespaces/sales/tables/orders").Want(200, "s3.session-token")
	upstream.Root.Post("lake/namespaces/sales/tables/orders",
		`{"requirements":[],"updates":[{"action":"set-properties","updates":{"write.data.path":"`+place+`"}}]}`).Want(200)
	button := root.await(survey, "sales.orders unadopted").want(200, place+" ").asShown()
	confirmation := root.do(http.MethodPost, survey, button.Encode()).want(200, "Adopt "+place+"?", "It also holds files of lake.sales.neighbor").asShown()
	confirmation.Set("confirmed", "yes")
	root.do(http.MethodPost, survey, confirmation.Encode()).want(200, "The directory is adopted")
	root.await(survey, "sales.orders shared").lacks("unadopted")
}

func storageIn(minio *testenv.MinIO, warehouse string) string {
	return fmt.Sprintf("{warehouse: %q, endpoint: %q, region: %q, access-key-id: %q, secret-access-key: %q, path-style-access: true, vending: {provider: sts}}",
		warehouse, minio.Endpoint, minio.Region, minio.AccessKey, minio.SecretKey)
}
