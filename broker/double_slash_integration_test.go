//go:build integration

package broker_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

// Trino 393 and Hadoop's file systems wrote such pointers, and stored the files under the key with single slashes.
func TestIntegrationPointersWithDoubleSlashes(t *testing.T) {
	s3 := testenv.SharedMinIO(t)
	config := settings.Storage{
		Warehouse: s3.Location("slashes"), Endpoint: s3.Endpoint, Region: s3.Region, PathStyleAccess: true,
		AccessKeyID: s3.AccessKey, SecretAccessKey: settings.Secret(s3.SecretKey),
	}
	files := storage.Open(&model.CatalogSettings{Storage: &config})
	f := startOn(t, hive, config.Warehouse, fmt.Sprintf(
		`{warehouse: %q, endpoint: %q, region: %s, path-style-access: true, access-key-id: %s, secret-access-key: %s, vending: {provider: sts}}`,
		config.Warehouse, s3.Endpoint, s3.Region, s3.AccessKey, s3.SecretKey))

	socket := thrift.NewTSocketConf(testenv.SharedMetastore(t).Addr, nil)
	require.NoError(t, socket.Open())
	defer func() { _ = socket.Close() }()
	metastore := hms.NewThriftHiveMetastoreClientFactory(socket, thrift.NewTBinaryProtocolFactoryConf(nil))

	base := f.namespaceLocation()
	for name, written := range map[string]string{"trino": base + "/trino/", "hadoop": base + "//hadoop"} {
		// A seeded table's file, moved to this location.
		var content string
		seed := testenv.Seed{Warehouse: "s3://seed", Databases: 1, TablesEach: 1}
		for file, text := range seed.Files() {
			content = strings.NewReplacer("s3:/"+path.Dir(path.Dir(file[len("s3:/"):])), written, "-8000-", fmt.Sprintf("-800%d-", len(name))).Replace(text)
		}
		require.Contains(t, content, written)
		require.NoError(t, files.Create(t.Context(), base+"/"+name+"/metadata/00000-a.metadata.json", []byte(content)))
		pointer := written + "/metadata/00000-a.metadata.json"
		table := hms.NewTable()
		table.DbName, table.TableName, table.TableType = f.db, name, "EXTERNAL_TABLE"
		table.Parameters = map[string]string{"EXTERNAL": "TRUE", "table_type": "ICEBERG", "metadata_location": pointer}
		table.Sd = &hms.StorageDescriptor{Location: written, Cols: []*hms.FieldSchema{{Name: "id", Type: "bigint"}}, SerdeInfo: hms.NewSerDeInfo()}
		require.NoError(t, metastore.CreateTable(t.Context(), table))

		maker := f.As("maker")
		require.Equal(t, pointer, maker.Get(f.table(name)).Want(200).Get("metadata-location").Str)
		maker.With("X-Iceberg-Access-Delegation", "vended-credentials").Get(f.table(name)).Want(200, "s3.session-token")
		next := maker.Post(f.table(name), bt.Append("main", 0, 1, 1)).Want(200).Get("metadata-location").Str
		require.True(t, strings.HasPrefix(next, base+"/"+name+"/metadata/00001-"), next)
		f.Restart()
		require.Equal(t, next, f.As("maker").Get(f.table(name)).Want(200).Get("metadata-location").Str)
	}
}
