package hive

import (
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func TestPartitionsThatCannotBeRead(t *testing.T) {
	table := &hms.Table{DbName: "db", TableName: "t", Sd: &hms.StorageDescriptor{Location: "s3://b/t"}, PartitionKeys: []*hms.FieldSchema{{Name: "day"}}}
	sight := func(failure string) (model.Sighting, error) {
		d, _ := script(t, map[string]thrift.TStruct{
			"get_table_objects_by_name": &hms.ThriftHiveMetastoreGetTableObjectsByNameResult{Success: []*hms.Table{table}},
			"get_partition_names":       &hms.ThriftHiveMetastoreGetPartitionNamesResult{O2: &hms.MetaException{Message: failure}},
		})
		return d.(*driver).Records(backends.OpenGate).Sight(t.Context(), scriptedID)
	}
	sighting, err := sight("java.security.AccessControlException: Permission denied")
	require.NoError(t, err)
	require.Equal(t, []string{"s3://b/t"}, sighting.Directories)
	_, err = sight("Could not create connection to database server")
	require.ErrorIs(t, err, fault.Unavailable)
}

// Hive 4 compresses its messages by default.
func TestACompressedRenameGivesBothNames(t *testing.T) {
	var message strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &message)
	compressor := gzip.NewWriter(encoder)
	_, err := compressor.Write([]byte(`{"server":"","db":"Old","table":"T","tableType":"EXTERNAL_TABLE","isTruncateOp":"false"}`))
	require.NoError(t, err)
	require.NoError(t, compressor.Close())
	require.NoError(t, encoder.Close())

	event := &hms.NotificationEvent{EventType: "ALTER_TABLE", DbName: new("db"), TableName: new("t"), Message: message.String(), MessageFormat: new("gzip(json-2.0)")}
	names, err := namesIn(event)
	require.NoError(t, err)
	require.Equal(t, []model.Ident{scriptedID, {Namespace: model.Namespace{"old"}, Name: "t"}}, names)

	for _, event.Message = range []string{"", "{}", message.String()[:30]} {
		_, err = namesIn(event)
		require.Error(t, err, "a rename that cannot be read must not pass for a plain alter")
	}
}
