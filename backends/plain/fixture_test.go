package plain

import (
	"bytes"
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/backends"
	"icebroker/cache"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
)

var events = model.Ident{Namespace: model.Namespace{"db"}, Name: "events"}

// fixture is a metastore with one plain table, db.events, on local files.
type fixture struct {
	Source
	storage.Datasets

	t          *testing.T
	dir        string
	catalog    *model.Catalog
	store      store.Store
	entry      *Entry
	partitions []Partition

	footerReads, walks atomic.Int64
	// afterWalk, if set, runs after each listing.
	afterWalk func()
}

func newFixture(t *testing.T, keys ...Column) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), store: storetest.New(t), catalog: &model.Catalog{}}
	f.catalog.ID, f.catalog.Storage = "c", &settings.Storage{Warehouse: "file://" + f.dir}
	f.catalog.PlainTables = &model.PlainTables{MetadataLocation: "file://" + f.dir + "/derived"}
	f.Datasets = storage.Open(&f.catalog.CatalogSettings).(storage.Datasets)
	f.entry = &Entry{
		Name: "events", Format: "parquet", Storage: f.storageAt("events"), Parameters: map[string]string{},
		Columns: []Column{{Name: "id", Type: "bigint"}}, PartitionKeys: keys,
	}
	return f
}

func (f *fixture) storageAt(path string) Storage {
	return Storage{Location: "file://" + f.dir + "/" + path, InputFormat: parquetInputFormats[0]}
}

// replica shares only the store and the files with others.
func (f *fixture) replica() *Tables {
	memory, err := cache.New(cache.Options{})
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = memory.Close() })
	return New(Options{Catalog: f.catalog, Backend: noIcebergTables{}, Source: f, Gate: backends.OpenGate, Files: f, Store: f.store, Cache: memory})
}

type noIcebergTables struct{ backends.Backend }

func (noIcebergTables) Load(_ context.Context, kind model.Kind, id model.Ident, _ backends.LoadOptions) (*backends.Object, error) {
	return nil, model.Missing(kind, id)
}

func (f *fixture) PlainEntries(_ context.Context, _ model.Namespace, names []string) ([]*Entry, error) {
	if f.entry == nil || !slices.Contains(names, f.entry.Name) {
		return nil, nil
	}
	return []*Entry{f.entry}, nil
}

func (f *fixture) PlainPartitions(context.Context, backends.Gate, model.Ident) iter.Seq2[Partition, error] {
	return func(yield func(Partition, error) bool) {
		for _, partition := range f.partitions {
			if !yield(partition, nil) {
				return
			}
		}
	}
}

func (f *fixture) ReadRange(ctx context.Context, location string, offset int64, length int) ([]byte, error) {
	f.footerReads.Add(1)
	return f.Datasets.ReadRange(ctx, location, offset, length)
}

func (f *fixture) Walk(ctx context.Context, dir string, visit func(storage.Entry) bool) error {
	f.walks.Add(1)
	err := f.Datasets.Walk(ctx, dir, visit)
	if f.afterWalk != nil {
		f.afterWalk()
	}
	return err
}

func (f *fixture) put(path string, content []byte) {
	path = filepath.Join(f.dir, path)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(f.t, os.WriteFile(path, content, 0o600))
}

func (f *fixture) addPartition(path string, values ...string) {
	f.partitions = append(f.partitions, Partition{Values: values, Storage: f.storageAt(path)})
}

func (f *fixture) try(tables *Tables) (*backends.Object, error) {
	return tables.Load(f.t.Context(), model.KindTable, events, backends.LoadOptions{})
}

func (f *fixture) load(tables *Tables) *backends.Object {
	f.t.Helper()
	object, err := f.try(tables)
	require.NoError(f.t, err)
	return object
}

// read returns a snapshot's manifests and data files, as a reader would find them.
func (f *fixture) read(object *backends.Object) (manifests []string, files []iceberg.DataFile) {
	open := func(location string) *bytes.Reader {
		content, err := os.ReadFile(strings.TrimPrefix(location, "file://"))
		require.NoError(f.t, err)
		return bytes.NewReader(content)
	}
	listed, err := iceberg.ReadManifestList(open(gjson.GetBytes(object.Metadata, "snapshots.0.manifest-list").Str))
	require.NoError(f.t, err)
	for _, manifest := range listed {
		entries, err := iceberg.ReadManifest(manifest, open(manifest.FilePath()), true)
		require.NoError(f.t, err)
		for _, entry := range entries {
			files = append(files, entry.DataFile())
		}
		manifests = append(manifests, manifest.FilePath())
	}
	return manifests, files
}

func rowsOf(object *backends.Object) int64 {
	return gjson.GetBytes(object.Metadata, "snapshots.0.summary.total-records").Int()
}

const noFieldID = -1

func longColumn(name string, id int32) schema.Node {
	return schema.NewInt64Node(name, parquet.Repetitions.Optional, id)
}

// parquetOf writes one column of 64-bit numbers, with a row group for each list. A zero stands for null.
func parquetOf(t testing.TB, column schema.Node, groups ...[]int64) []byte {
	var content bytes.Buffer
	writer := file.NewParquetWriter(&content, schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{column}, noFieldID)))
	for _, rows := range groups {
		var values []int64
		levels := make([]int16, len(rows))
		for i, value := range rows {
			if value != 0 {
				values, levels[i] = append(values, value), 1
			}
		}
		group, err := writer.AppendRowGroupChecked()
		require.NoError(t, err)
		chunk, err := group.NextColumn()
		require.NoError(t, err)
		_, err = chunk.(*file.Int64ColumnChunkWriter).WriteBatch(values, levels, nil)
		require.NoError(t, err)
		require.NoError(t, group.Close())
	}
	require.NoError(t, writer.Close())
	return content.Bytes()
}

func (f *fixture) putRows(path string, ids ...int64) {
	f.put(path, parquetOf(f.t, longColumn("id", noFieldID), ids))
}
