//go:build integration

package console_test

import (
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

	admin.fill("connection.uri", metastore.URI) // the secret is not typed again
	admin.click("Test connection", "The test passed")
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
	admin.click("Create principal", "The secret of reader")
	secret := admin.eval(`document.getElementById("new-secret").innerText`)

	admin.click("Catalogs", "Hive Metastore")
	admin.click("legacy", "Namespaces")
	admin.click("sales", "salaries")
	admin.click("orders", "<script>document.title='run'</script>")
	assert.Equal(t, "orders · icebroker", admin.eval(`document.title`))
	admin.click("Access", "Who can reach it")
	admin.fill("role", "analysts\r")
	admin.see("Its members gain this, and nothing else")
	admin.click("Grant", "analysts → analysts_grants → TABLE_READ_DATA")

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
