//go:build integration

package hive

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/hivetable"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func TestIntegrationARebuiltTableWithTheSameFileName(t *testing.T) {
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		b := open(t, settings.Connection{URI: server.URI})
		peer, id, file := b.another(settings.Connection{URI: server.URI}), b.id("t"), b.warehouse+"/v1.metadata.json"
		rebuild := func(build string) {
			body := fmt.Sprintf(`{"name":"t","schema":%s,"properties":{"build":%q}}`, schemaOf("1 id long"), build)
			built, err := b.Create(t.Context(), model.KindTable, b.id("staged"), backends.CreateRequest{Body: []byte(body), Stage: true})
			b.NoError(err)
			b.NoError(os.WriteFile(strings.TrimPrefix(file, "file://"), built.Metadata, 0o600))
		}
		// As PyIceberg does, with no uuid among the parameters.
		registerDirectly := func() {
			b.put("t", func(table *hms.Table) {
				table.Parameters[hivetable.TypeKey], table.Parameters[hivetable.LocationKey] = hivetable.IcebergTable, file
			})
		}
		rebuild("first")
		registerDirectly()
		for _, build := range []string{"within the second", "again", "once cached"} {
			if build == "once cached" {
				time.Sleep(4 * time.Second)
			}
			b.NotEqual(build, peer.property(id, "build"))
			b.NoError(b.driver.stub().DropTable(t.Context(), id.Namespace[0], id.Name, false))
			rebuild(build)
			registerDirectly()
			b.Equal(build, peer.property(id, "build"))
		}

		time.Sleep(4 * time.Second)
		b.Equal("once cached", peer.property(id, "build"))
		rebuild("over itself")
		_, err := b.Register(t.Context(), model.KindTable, id, backends.RegisterRequest{MetadataLocation: file, Overwrite: true})
		b.NoError(err)
		b.NoError(peer.update(id, setProperty("k", "v")))
		b.Equal("over itself", b.property(id, "build"))
	})
}
