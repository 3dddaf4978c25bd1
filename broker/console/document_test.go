package console

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDamagedMetadataIsShownAsFarAsItGoes(t *testing.T) {
	var doc document
	readLeniently([]byte(`{"refs": 7, "snapshots": [null, "x", {"snapshot-id": 9007199254740993, "summary": {"total-records": 5}}],
		"properties": {"a": 1, "a": "again", "b": true}, "schemas": [{"schema-id": 0, "fields": [{"id": "one", "name": "m", "type":
		{"type": "map", "key-id": 2, "key": "string", "value-id": 3, "value": {"type": "list", "element-id": 4, "element": "int"}}}]}],
		"location": "s3://b/t"}`), &doc)
	assert.Equal(t, "s3://b/t", doc.Location)
	assert.Equal(t, map[string]anyText{"a": "again", "b": "true"}, doc.Properties)
	current := readSnapshot(findByID(doc.Snapshots, 9007199254740993))
	require.NotNil(t, current)
	assert.EqualValues(t, 5, current.Rows)
	assert.Nil(t, findByID(doc.Snapshots, 0))

	var shown schema
	shown.addAll(nil, findByID(doc.Schemas, 0).Fields)
	assert.Equal(t, []column{
		{Name: "m", Type: "map"},
		{ID: 2, Parents: []string{"m"}, Name: "key", Type: "string", Required: true},
		{ID: 3, Parents: []string{"m"}, Name: "value", Type: "list"},
		{ID: 4, Parents: []string{"m", "value"}, Name: "element", Type: "int"},
	}, shown.Columns)
}
