package suite

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"icebroker/backends/bridge"
	"icebroker/backends/native"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/internal/store/stores"
	authority "icebroker/policy"
	"icebroker/policy/locations"
)

const seeded = "/namespaces/seeded"

func seededName(i int) string { return fmt.Sprintf("t%07d", i) }
func seededPath(i int) string { return seeded + "/tables/" + seededName(i) }

// seed fills a namespace while its broker is stopped, because a million creates over HTTP would take half an hour.
// Each table has the records that a create leaves, but all point at one metadata file. A pass would find that they share its
// directory, so the catalog must be one that starts none: it vends nothing, and no table in it is purged or registered.
func (b *bench) seed(server *broker, tables int) {
	ctx, lake := context.Background(), server.catalog("lake")
	b.do(lake.request("POST /namespaces", `{"namespace":["seeded"]}`))
	template := gjson.ParseBytes(b.do(lake.request("GET "+b.newTable(lake, small), "")).Body)
	var settings model.Catalog
	b.must(json.Unmarshal(b.do(server.api("/api/icebroker/v1").request("GET /catalogs/lake", "")).Body, &settings))
	server.Kill()
	defer server.Restart(b)

	var records collector
	driver, inventory := native.New(&settings, &records), locations.Inventory{Store: &records}
	catalog := &locations.Catalog{Definition: locations.Definition{Realm: model.DefaultRealm, Catalog: &settings}}
	file, uuid := template.Get("metadata-location").Str, template.Get("metadata.table-uuid").Str
	for i := range tables {
		id := model.Ident{Namespace: model.Namespace{path.Base(seeded)}, Name: seededName(i)}
		_, err := driver.Swap(ctx, bridge.Swap{Ident: id, Kind: model.KindTable, MetadataLocation: file})
		b.must(err)
		_, err = inventory.Reserve(ctx, catalog, new(authority.Caller), locations.Choice{
			Kind: model.KindTable, Ident: id, UUID: uuid, Location: settings.Storage.Warehouse + "/seeded/" + id.Name + "-0", Proposed: true, Fresh: true,
		})
		b.must(err)
	}
	db, err := stores.Open(ctx, "", server.dataDir)
	b.must(err)
	defer db.Close()
	for writes := range slices.Chunk(records.sorted(), 50_000) {
		_, err := db.Apply(ctx, store.Batch{Writes: writes})
		b.must(err)
	}
}

// collector is a store that reads as empty, and keeps what is put into it.
type collector struct {
	store.Store
	puts []store.Write
}

func (*collector) Get(context.Context, store.Key) (store.Record, error)      { return store.Record{}, nil }
func (*collector) List(context.Context, store.Range) ([]store.Record, error) { return nil, nil }

func (*collector) Versions(_ context.Context, keys []store.Key) ([]store.Version, error) {
	return make([]store.Version, len(keys)), nil
}

func (c *collector) Apply(_ context.Context, batch store.Batch) (store.Version, error) {
	for _, write := range batch.Writes {
		if write.Action == store.Put {
			write.Expect = store.Any
			c.puts = append(c.puts, write)
		}
	}
	return store.NewVersion(), nil
}

// sorted returns one write for each key, in the order in which a B-tree takes them fastest.
func (c *collector) sorted() []store.Write {
	slices.SortFunc(c.puts, func(a, b store.Write) int { return a.Key.Compare(b.Key) })
	return slices.CompactFunc(c.puts, func(a, b store.Write) bool { return a.Key == b.Key })
}
