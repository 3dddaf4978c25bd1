//go:build integration

package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func TestIntegrationOtherSoftwaresCatalogsAreConnectedInTheForm(t *testing.T) {
	files := t.TempDir()
	b, admin := brokertest.Start(t, "  file-roots: ["+files+"]\n"), startBrowser(t)
	admin.signIn(b.URL, "root", brokertest.Secret)
	connect := func(backend string, java testenv.JavaCatalog, fillIn func()) {
		_, err := java.Call(t, "create-namespace", "sales")
		require.NoError(t, err)
		_, err = java.Call(t, "create", "sales.orders")
		require.NoError(t, err)
		admin.do(chromedp.Navigate(b.URL+"/console/new-catalog"), chromedp.Click(chromedp.CSS(`[name=backend][value=`+backend+`]`)))
		admin.fill("name", backend)
		fillIn()
		admin.click("Create catalog", "The catalog is saved")
		admin.click("sales", "orders")
		admin.click("orders", "Partitioned by")
	}
	onDisk := func(warehouse string) {
		admin.choose("cloud", "file")
		admin.fill("storage.warehouse", warehouse)
	}

	database, warehouse := testenv.NewPostgresDatabase(t), "file://"+files+"/jdbc"
	connect("jdbc", database.Java("V1", warehouse), func() {
		admin.fill("connection.uri", database.URI(), "connection.remote-catalog", "test", "connection.auth.user", database.User)
		onDisk(warehouse)
	})

	glue, warehouse := testenv.SharedGlue(t), "file://"+files+"/glue"
	connect("glue", glue.Java(warehouse), func() {
		admin.tabTo("More connection settings")
		admin.do(chromedp.KeyEvent("\r"))
		admin.fill("connection.uri", glue.Endpoint, "connection.auth.signing-region", testenv.GlueRegion,
			"connection.auth.access-key-id", "key", "connection.auth.secret-access-key", "secret")
		onDisk(warehouse)
	})

	rest := testenv.SharedRESTCatalog(t)
	connect("rest", testenv.JavaCatalog{"type": "rest", "uri": rest.URI, "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO"}, func() {
		admin.fill("connection.uri", rest.URI)
	})
}
