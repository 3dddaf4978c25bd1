package native

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/internal/model"
)

// Release 0.1.0 wrote these records with encoding/json.
func TestRecordsKeepTheirStoredBytes(t *testing.T) {
	namespace := model.Namespace{"db"}
	properties := map[string]string{"z": "<a&b>\u2028\x00\b", "a": "é\U0001F9CA", "location": "s3://lake/db", "": ""}
	f := newFixture(t)
	d := f.Driver.(*driver)

	require.NoError(t, d.CreateNamespace(f.ctx, namespace, properties))
	record, err := d.namespaceRecord(f.ctx, namespace)
	require.NoError(t, err)
	want, err := json.Marshal(properties)
	require.NoError(t, err)
	require.Equal(t, string(want), string(record.Value))
	loaded, err := d.LoadNamespace(f.ctx, namespace)
	require.NoError(t, err)
	require.Equal(t, properties, loaded)

	for _, table := range []*backends.GenericTable{{Name: "bare"}, {Name: "full", Format: "delta", Location: "s3://x", Doc: "<>", Properties: properties}} {
		id := model.Ident{Namespace: namespace, Name: table.Name}
		require.NoError(t, d.CreateGeneric(f.ctx, namespace, table))
		pointer, err := d.Read(f.ctx, id)
		require.NoError(t, err)
		want, err := json.Marshal(table)
		require.NoError(t, err)
		require.Equal(t, string(want), pointer.MetadataLocation)
		loaded, err := d.LoadGeneric(f.ctx, id)
		require.NoError(t, err)
		require.Equal(t, table, loaded)
	}
}
