package broker_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	bt "icebroker/broker/brokertest"
)

func TestACatalogCanForbidPurges(t *testing.T) {
	for _, property := range []string{"polaris.config.drop-with-purge.enabled", "drop-with-purge.enabled"} {
		config := `catalogs:
  all: {mounts: {db: {catalog: c, namespace: [db]}}}
  c: {storage: {warehouse: "file://$DIR/lake"}, properties: {` + property + `: "%t"}}`
		b := bt.Start(t, fmt.Sprintf(config, false))
		b.Root.CreateNamespace("c", "db")
		for _, name := range []string{"dropped", "purged"} {
			b.Root.Post("c/namespaces/db/tables", bt.Table(name)).Want(http.StatusOK)
		}
		for _, catalog := range []string{"c", "all"} {
			b.Root.Delete(catalog+"/namespaces/db/tables/purged?purgeRequested=true").Want(http.StatusForbidden, "polaris.config.drop-with-purge.enabled")
		}
		b.Root.Delete("c/namespaces/db/tables/dropped").Want(http.StatusNoContent)
		b.Apply(fmt.Sprintf(config, true))
		b.Root.Delete("c/namespaces/db/tables/purged?purgeRequested=true").Want(http.StatusNoContent)
	}
}

func TestNewTablesGetTheCatalogsProperties(t *testing.T) {
	for _, kind := range []backend{native, remote} {
		f := start(t, kind)
		f.Apply(f.config + `    properties: {table-default.format-version: "1", table-default.a: default, table-default.b: default,
      table-override.c: override, table-default.s3.secret-access-key: hidden, unrelated: x}`)
		for name, more := range map[string]string{"plain": `"stage-create":false`, "staged": staged} {
			made := f.Root.Post(f.ns+"/tables", bt.Table(name, more, `"properties":{"b":"asked","c":"asked"}`)).Want(http.StatusOK)
			assert.JSONEq(t, `{"a":"default","b":"asked","c":"override","write.parquet.compression-codec":"zstd"}`, made.Get("metadata.properties").Raw)
			assert.EqualValues(t, 1, made.Get("metadata.format-version").Int())
		}
		assert.Equal(t, "default", f.Root.Post(f.ns+"/tables", bt.Table("bare")).Want(http.StatusOK).Get("metadata.properties.b").Str)
		assert.False(t, f.Root.Post(f.ns+"/views", bt.View("v")).Want(http.StatusOK).Get("metadata.properties.a").Exists())
	}
}

func TestAPropertyThatWouldBeIgnoredIsRefused(t *testing.T) {
	b := bt.Start(t, "  file-roots: [$DIR/lake]\n")
	create := func(name, settings, key, value string) *bt.Reply {
		return b.Root.Post("/api/icebroker/v1/catalogs", fmt.Sprintf(`{"name":%q,%s,"properties":{%q:%q}}`, name, settings, key, value))
	}
	storage := `"storage":{"warehouse":"file://` + b.Dir + `/lake"}`
	create("c", storage, "polaris.config.allow.overlapping.table.location", "true").Want(http.StatusBadRequest, "allow.overlapping.table.location", "remove it")
	create("c", storage, "polaris.config.enable.credential.vending", "false").Want(http.StatusBadRequest, "can only be true")
	create("c", storage, "polaris.config.drop-with-purge.enabled", "no").Want(http.StatusBadRequest, "true or false")
	create("c", storage, "polaris.config.enable.credential.vending", "True").Want(http.StatusCreated)
	create("all", `"mounts":{"c":{"catalog":"c"}}`, "polaris.config.drop-with-purge.enabled", "false").Want(http.StatusBadRequest, "catalog of mounts")
}
