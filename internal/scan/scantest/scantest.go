// Package scantest writes the manifests of large tables for tests and benchmarks, with iceberg-go. Their data files do
// not exist.
package scantest

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/apache/iceberg-go"

	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

// Create returns the request that creates such a table. Each manifest is one batch, and file n holds the ids from 10n to 10n+9.
func Create(name string) string {
	return fmt.Sprintf(`{"name":%q,"partition-spec":{"fields":[{"source-id":2,"name":"batch","transform":"identity"}]},"schema":{"type":"struct","fields":[
		{"id":1,"name":"id","type":"long","required":false},{"id":2,"name":"batch","type":"long","required":false},
		{"id":3,"name":"item","type":"string","required":false},{"id":4,"name":"count","type":"long","required":false}]}}`, name)
}

var (
	schema = iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.Int64Type{}}, iceberg.NestedField{ID: 2, Name: "batch", Type: iceberg.Int64Type{}},
		iceberg.NestedField{ID: 3, Name: "item", Type: iceberg.StringType{}}, iceberg.NestedField{ID: 4, Name: "count", Type: iceberg.Int64Type{}})
	spec = iceberg.NewPartitionSpec(iceberg.PartitionField{SourceIDs: []int{2}, FieldID: 1000, Name: "batch", Transform: iceberg.IdentityTransform{}})
)

// Table is one that Create made.
type Table struct {
	Location string
	// Put stores a file.
	Put func(location string, content []byte)

	manifests        []iceberg.ManifestFile
	snapshots, files int64
}

// InBucket returns a Table whose location is in an S3 bucket.
func InBucket(tb testenv.T, s3 testenv.S3, location string) *Table {
	files := storage.Open(&model.CatalogSettings{Storage: &settings.Storage{
		Warehouse: location, Endpoint: s3.Endpoint, Region: s3.Region, PathStyleAccess: true,
		AccessKeyID: s3.AccessKey, SecretAccessKey: settings.Secret(s3.SecretKey),
	}})
	return &Table{Location: location, Put: func(location string, content []byte) { must(tb, files.Create(context.Background(), location, content)) }}
}

func must(tb testenv.T, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("%v", err)
	}
}

// Append writes further manifests, and returns the commit that makes them the table's next snapshot.
func (t *Table) Append(tb testenv.T, manifests, filesEach int) string {
	t.snapshots++
	for range manifests {
		t.manifests = append(t.manifests, t.writeManifest(tb, filesEach))
	}
	var list bytes.Buffer
	must(tb, iceberg.WriteManifestList(2, &list, t.snapshots, nil, &t.snapshots, 0, t.manifests))
	location, parent := fmt.Sprintf("%s/metadata/snap-%d.avro", t.Location, t.snapshots), ""
	t.Put(location, list.Bytes())
	if t.snapshots > 1 {
		parent = fmt.Sprintf(`"parent-snapshot-id":%d,`, t.snapshots-1)
	}
	return fmt.Sprintf(`{"requirements":[],"updates":[{"action":"add-snapshot","snapshot":{"snapshot-id":%d,%s"sequence-number":%[1]d,"schema-id":0,
		"timestamp-ms":%[3]d,"manifest-list":%q,"summary":{"operation":"append"}}},{"action":"set-snapshot-ref","ref-name":"main","type":"branch","snapshot-id":%[1]d}]}`,
		t.snapshots, parent, time.Now().UnixMilli(), location)
}

// ManifestLocation is that of a batch.
func (t *Table) ManifestLocation(batch int) string {
	return fmt.Sprintf("%s/metadata/m%d.avro", t.Location, batch)
}

func (t *Table) writeManifest(tb testenv.T, files int) iceberg.ManifestFile {
	batch := int64(len(t.manifests))
	long := func(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
	each := func(n int64) map[int]int64 { return map[int]int64{1: n, 2: n, 3: n, 4: n} }
	entries := make([]iceberg.ManifestEntry, files)
	for i := range entries {
		path := fmt.Sprintf("%s/data/batch=%d/%016x-%d.parquet", t.Location, batch, uint64(t.files)*0x9e3779b97f4a7c15, t.files)
		file, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentData, path, iceberg.ParquetFile, map[int]any{1000: batch}, nil, nil, 10, 4096)
		must(tb, err)
		file.ColumnSizes(each(900 + t.files%100)).ValueCounts(each(10)).NullValueCounts(each(0)).SplitOffsets([]int64{4}).
			LowerBoundValues(map[int][]byte{1: long(10 * t.files), 2: long(batch), 3: []byte("anvil"), 4: long(t.files % 7)}).
			UpperBoundValues(map[int][]byte{1: long(10*t.files + 9), 2: long(batch), 3: []byte("washer"), 4: long(t.files%7 + 50)})
		entries[i] = iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &t.snapshots, nil, nil, file.Build())
		t.files++
	}
	var content bytes.Buffer
	location := t.ManifestLocation(int(batch))
	written, err := iceberg.WriteManifest(location, &content, 2, spec, schema, t.snapshots, entries)
	must(tb, err)
	t.Put(location, content.Bytes())
	return iceberg.NewManifestFile(2, location, written.Length(), 0, t.snapshots).SequenceNum(t.snapshots, t.snapshots).
		AddedFiles(int32(files)).AddedRows(10 * int64(files)).Partitions(written.Partitions()).Build()
}
