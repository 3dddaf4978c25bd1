package hadoop

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/backends/bridge"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

const table = model.KindTable

var lacks = []backendtest.Feature{
	backendtest.NamespaceProperties, backendtest.AwkwardNames, backendtest.Rename, backendtest.Register, backendtest.Unregister,
	backendtest.Views, backendtest.Transactions,
}

type broker struct {
	backends.Backend
	*require.Assertions
	ctx   context.Context
	files *hookedFiles
}

// hookedFiles lets a test stand between the driver and the creation of a version.
type hookedFiles struct {
	storage.Directories
	around func(create func() error) error
}

func (h *hookedFiles) Create(ctx context.Context, name string, data []byte) error {
	create := func() error { return h.Directories.Create(ctx, name, data) }
	if around := h.around; around != nil && strings.HasSuffix(name, ".json") {
		h.around = nil
		return around(create)
	}
	return create()
}

func connect(t *testing.T, config settings.Storage) *broker {
	catalog := &model.Catalog{CatalogSettings: model.CatalogSettings{Storage: &config}}
	files := &hookedFiles{Directories: storage.Open(&catalog.CatalogSettings).(storage.Directories)}
	driver, err := New(catalog, files)
	require.NoError(t, err)
	memory, err := cache.New(cache.Options{})
	require.NoError(t, err)
	return &broker{bridge.New(driver, catalog, files, memory), require.New(t), t.Context(), files}
}

// local returns a broker with the table db.t.
func local(t *testing.T) (b *broker, warehouse string) {
	warehouse = t.TempDir()
	b = connect(t, settings.Storage{Warehouse: "file://" + warehouse})
	b.NoError(b.makeNamespace("db"))
	b.NoError(b.create(id("db", "t"), ""))
	return b, warehouse
}

func id(levels ...string) model.Ident {
	return model.Ident{Namespace: levels[:len(levels)-1], Name: levels[len(levels)-1]}
}

func (b *broker) makeNamespace(levels ...string) error {
	_, err := b.CreateNamespace(b.ctx, levels, map[string]string{"owner": "spark"})
	return err
}

func (b *broker) create(id model.Ident, location string) error {
	body := `{"name":"t","schema":{"type":"struct","fields":[{"id":1,"name":"id","required":false,"type":"long"}]},
		"properties":{"commit.retry.min-wait-ms":"10","commit.retry.max-wait-ms":"50"}}`
	_, err := b.Create(b.ctx, table, id, backends.CreateRequest{Body: []byte(body), Location: location})
	return err
}

func (b *broker) commit(id model.Ident, requirements, updates string) error {
	commit, err := metadata.ParseCommit(fmt.Appendf(nil, `{"requirements":[%s],"updates":[%s]}`, requirements, updates))
	if err == nil {
		_, err = b.Commit(b.ctx, table, id, commit)
	}
	return err
}

func (b *broker) set(key, value string) error {
	return b.commit(id("db", "t"), "", fmt.Sprintf(`{"action":"set-properties","updates":{%q:%q}}`, key, value))
}

// state returns the name of db.t's file, and its properties.
func (b *broker) state() (string, map[string]string) {
	object, err := b.Load(b.ctx, table, id("db", "t"), backends.LoadOptions{})
	b.NoError(err)
	summary, err := object.Summary()
	b.NoError(err)
	return filepath.Base(object.MetadataLocation), summary.Properties
}

func TestConformance(t *testing.T) {
	backendtest.Run(t, connect(t, settings.Storage{Warehouse: "file://" + t.TempDir() + "/new"}).Backend, lacks...)
}

func TestTheHintIsOnlyAHint(t *testing.T) {
	b, warehouse := local(t)
	b.NoError(b.set("k", "2"))
	b.NoError(b.set("k", "3"))
	hint := warehouse + "/db/t" + hintFile
	written, err := os.ReadFile(hint)
	b.NoError(err)
	b.Equal("3", string(written))
	for _, text := range []string{"1", "3\r\n", "99", "-1", "", "junk"} {
		b.NoError(os.WriteFile(hint, []byte(text), 0o600))
		file, _ := b.state()
		b.Equal("v3.metadata.json", file, text)
	}
	b.NoError(os.Remove(hint))
	file, _ := b.state()
	b.Equal("v3.metadata.json", file)
}

func TestCompressionAndOldVersions(t *testing.T) {
	b, warehouse := local(t)
	b.ctx = backends.WithDiscarder(b.ctx, func(_ model.Ident, _ *backends.Object, obsolete []string) {
		b.NoError(b.files.Delete(b.ctx, obsolete...))
	})
	b.NoError(b.set("write.metadata.compression-codec", "gzip"))
	b.NoError(b.set("write.metadata.delete-after-commit.enabled", "true"))
	b.NoError(b.set("write.metadata.previous-versions-max", "1"))
	left, err := filepath.Glob(warehouse + "/db/t/metadata/*.json")
	b.NoError(err)
	b.Equal([]string{warehouse + "/db/t/metadata/v3.gz.metadata.json", warehouse + "/db/t/metadata/v4.gz.metadata.json"}, left)
}

func TestARivalTakesTheVersion(t *testing.T) {
	b, warehouse := local(t)
	rival := connect(t, settings.Storage{Warehouse: "file://" + warehouse})
	b.files.around = func(create func() error) error {
		b.NoError(rival.set("rival", "1"))
		return create()
	}
	b.NoError(b.set("ours", "1"))
	file, properties := rival.state()
	b.Equal("v3.metadata.json", file)
	b.Subset(properties, map[string]string{"rival": "1", "ours": "1"})

	b.files.around = func(func() error) error {
		b.NoError(rival.set("rival", "2"))
		return fault.Unavailable.New("no reply")
	}
	b.ErrorIs(b.set("ours", "2"), fault.StateUnknown, "the rival's file is not ours")
	b.files.around = func(create func() error) error {
		b.NoError(create())
		return fault.Unavailable.New("no reply")
	}
	b.NoError(b.set("ours", "3"))
	_, properties = b.state()
	b.Subset(properties, map[string]string{"rival": "2", "ours": "3"})
}

func TestATableThatAnotherWriterReplaces(t *testing.T) {
	b, warehouse := local(t)
	b.NoError(b.set("k", "a"))
	b.state()
	rival := connect(t, settings.Storage{Warehouse: "file://" + warehouse})
	b.NoError(rival.Drop(b.ctx, table, id("db", "t"), true))
	b.NoError(rival.create(id("db", "t"), ""))
	b.NoError(rival.set("k", "b"))
	_, properties := b.state()
	b.Equal("b", properties["k"])
}

func TestOnlyAPurgeDeletesFiles(t *testing.T) {
	for purge, left := range map[bool]int{false: 1, true: 0} {
		b, warehouse := local(t)
		testenv.WriteFile(t, warehouse, "db/t/data/rows.parquet", "rows")
		b.NoError(os.MkdirAll(warehouse+"/db/never_committed/data/day=1", 0o700))
		b.NoError(b.Drop(b.ctx, table, id("db", "t"), purge))
		b.NoError(b.DropNamespace(b.ctx, model.Namespace{"db"}))
		kept, err := filepath.Glob(warehouse + "/.dropped/db-t-*/data/rows.parquet")
		b.NoError(err)
		b.Len(kept, left)
		listing, err := b.ListNamespaces(b.ctx, nil, backends.Page{})
		b.NoError(err)
		b.Empty(listing.Names)
	}
}

func TestDirectoriesAreNotConfused(t *testing.T) {
	b, warehouse := local(t)
	b.NoError(b.makeNamespace("db", "inner"))
	b.NoError(b.create(id("db", "inner", "data"), ""))
	testenv.WriteFile(t, warehouse, "db/hive/metadata/00001-abc.metadata.json", "{}")
	testenv.WriteFile(t, warehouse, "db/staged/metadata/snap-1.avro", "")

	b.ErrorIs(b.create(id("db", "inner"), ""), fault.AlreadyExists)
	b.ErrorIs(b.create(id("db", "hive"), ""), fault.AlreadyExists)
	b.ErrorIs(b.makeNamespace("db", "t"), fault.AlreadyExists)
	b.ErrorIs(b.create(id("db", "t", "x"), ""), fault.NoSuchNamespace)
	b.ErrorIs(b.create(id("db", "t", "x"), "file://"+warehouse+"/db/t/x"), fault.NoSuchNamespace)
	b.ErrorIs(b.Exists(b.ctx, table, id("db", "inner/data")), fault.NoSuchTable)
	tables, err := b.List(b.ctx, table, model.Namespace{"db"}, backends.Page{})
	b.NoError(err)
	namespaces, err := b.ListNamespaces(b.ctx, model.Namespace{"db"}, backends.Page{})
	b.NoError(err)
	b.Equal([][]string{{"t"}, {"inner"}}, [][]string{tables.Names, namespaces.Names})
	b.NoError(b.create(id("db", "staged"), ""))
}

func TestRefusals(t *testing.T) {
	b, warehouse := local(t)
	for _, name := range []string{"a/b", ".dropped", "a:b", "a%20b", strings.Repeat("x", 256)} {
		b.ErrorIs(b.create(id("db", name), ""), fault.BadRequest, name)
		b.ErrorIs(b.makeNamespace(name), fault.BadRequest, name)
	}
	elsewhere := "file://" + warehouse + "/elsewhere"
	b.ErrorContains(b.create(id("db", "u"), elsewhere), "custom location")
	b.ErrorContains(b.commit(id("db", "t"), "", `{"action":"set-location","location":"`+elsewhere+`"}`), "custom location")
	b.ErrorContains(b.set("write.metadata.path", elsewhere), "relocate")
	_, err := b.CreateNamespace(b.ctx, model.Namespace{"other"}, map[string]string{"comment": "lost"})
	b.ErrorIs(err, fault.BadRequest)
	_, err = b.Unregister(b.ctx, id("db", "t"))
	b.ErrorIs(err, fault.Unsupported)
	_, err = b.Register(b.ctx, table, id("db", "u"), backends.RegisterRequest{MetadataLocation: "file://" + warehouse + "/db/t/metadata/v1.metadata.json"})
	b.ErrorIs(err, fault.Unsupported)
	file, _ := b.state()
	b.Equal("v1.metadata.json", file)
}
