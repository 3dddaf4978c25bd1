// Package plainseed makes large Parquet tables in a metastore and MinIO, for benchmarks.
//
// It may import internal/testenv.
package plainseed

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/internal/testenv"
)

// A Table is a Parquet table of a metastore whose files are all alike.
type Table struct {
	Database, Name string
	// Path is the table's directory in MinIO's bucket.
	Path              string
	Partitions, Files int
}

// File is the path of the nth file.
func (s Table) File(n int) string { return fmt.Sprint(s.Path, "/p=", n%s.Partitions, "/part-", n) }

// Create makes the table in a database that exists. Put writes one object to the bucket.
func (s Table) Create(t testenv.T, metastore *testenv.Metastore, minio *testenv.MinIO, put func(location string, content []byte)) {
	t.Helper()
	ctx, client, location := context.Background(), metastore.Client(t), "s3a://"+minio.Bucket+"/"+s.Path
	table := testenv.ParquetTable(s.Database, s.Name, location, "id bigint")
	table.PartitionKeys = testenv.HiveColumns("p int")
	must(t, client.CreateTable(ctx, table))
	var partitions []*hms.Partition
	for p := range s.Partitions {
		partition, descriptor := hms.NewPartition(), *table.Sd
		descriptor.Location = fmt.Sprint(location, "/p=", p)
		partition.DbName, partition.TableName, partition.Values, partition.Sd = s.Database, s.Name, []string{strconv.Itoa(p)}, &descriptor
		partitions = append(partitions, partition)
	}
	_, err := client.AddPartitions(ctx, partitions)
	must(t, err)
	put(minio.Location(s.File(0)), parquetOfIDs(t))
	var others []string
	for n := 1; n < s.Files; n++ {
		others = append(others, s.File(n))
	}
	minio.Clone(t, s.File(0), others...)
}

// ReadPartitions asks the metastore for all that any reader of the table must.
func (s Table) ReadPartitions(t testenv.T, client *hms.ThriftHiveMetastoreClient) {
	t.Helper()
	const batchSize = 300
	names, err := client.GetPartitionNames(context.Background(), s.Database, s.Name, -1)
	must(t, err)
	for batch := range slices.Chunk(names, batchSize) {
		_, err := client.GetPartitionsByNames(context.Background(), s.Database, s.Name, batch)
		must(t, err)
	}
}

func parquetOfIDs(t testenv.T) []byte {
	const noFieldID = -1
	var content bytes.Buffer
	columns := schema.FieldList{schema.NewInt64Node("id", parquet.Repetitions.Required, noFieldID)}
	writer := file.NewParquetWriter(&content, schema.MustGroup(schema.NewGroupNode("schema", parquet.Repetitions.Required, columns, noFieldID)))
	group, err := writer.AppendRowGroupChecked()
	must(t, err)
	chunk, err := group.NextColumn()
	must(t, err)
	_, err = chunk.(*file.Int64ColumnChunkWriter).WriteBatch([]int64{1, 2, 3}, nil, nil)
	must(t, err)
	must(t, group.Close())
	must(t, writer.Close())
	return content.Bytes()
}

func must(t testenv.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("plainseed: %v", err)
	}
}
