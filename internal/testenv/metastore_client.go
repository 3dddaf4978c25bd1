package testenv

import (
	"strings"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
)

// Client returns a connection of its own to the metastore, which lasts until t ends.
func (m *Metastore) Client(t T) *hms.ThriftHiveMetastoreClient {
	t.Helper()
	socket := thrift.NewTSocketConf(m.Addr, nil)
	must(t, socket.Open())
	t.Cleanup(func() { _ = socket.Close() })
	const buffer = 64 << 10
	return hms.NewThriftHiveMetastoreClientFactory(thrift.NewTBufferedTransport(socket, buffer), thrift.NewTBinaryProtocolFactoryConf(nil))
}

// ParquetTable describes an external table as Hive's STORED AS PARQUET does.
func ParquetTable(database, name, location string, columns ...string) *hms.Table {
	table := hms.NewTable()
	table.DbName, table.TableName, table.TableType = database, name, "EXTERNAL_TABLE"
	table.Parameters = map[string]string{"EXTERNAL": "TRUE"}
	table.Sd = &hms.StorageDescriptor{
		Location: location, Cols: HiveColumns(columns...),
		InputFormat:  "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
		OutputFormat: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
		SerdeInfo:    &hms.SerDeInfo{SerializationLib: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"},
	}
	return table
}

// HiveColumns takes each column as "NAME TYPE".
func HiveColumns(columns ...string) (fields []*hms.FieldSchema) {
	for _, column := range columns {
		name, kind, _ := strings.Cut(column, " ")
		fields = append(fields, &hms.FieldSchema{Name: name, Type: kind})
	}
	return fields
}
