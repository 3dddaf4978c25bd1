package plain

import (
	"encoding/binary"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
)

func TestHiveAndSparkDescribeATypeAlike(t *testing.T) {
	hive, err := parseHiveType("map<varchar(5), array<STRUCT<`A`:decimal(9, 2),b:timestamp>>>", 0)
	require.NoError(t, err)
	spark, err := parseSparkType([]byte(`{"type":"map","keyType":"string","valueContainsNull":true,"valueType":{"type":"array","elementType":
		{"type":"struct","fields":[{"name":"A","type":"decimal(9,2)","metadata":{}},{"name":"b","type":"timestamp"}]}}}`), 0)
	require.NoError(t, err)
	require.Equal(t, hive, spark)
	require.Equal(t, "decimal(9, 2)", hive.Fields[1].Fields[0].Fields[0].typeName())
}

func TestPartitionValues(t *testing.T) {
	for _, c := range []struct {
		kind, text string
		want       any
	}{
		{"int", "007", int32(7)}, {"date", "1969-12-31", iceberg.Date(-1)}, {"boolean", "TRUE", true}, {"char(3)", "é", "é  "}, {"bigint", nullPartition, nil},
	} {
		key, _ := parsePrimitive(c.kind)
		value, err := partitionValue(key, c.text)
		require.NoError(t, err)
		require.Equal(t, c.want, value)
	}
	for kind, text := range map[string]string{"tinyint": "200", "date": "20240101", "decimal(3,1)": "1.25", "decimal(2,1)": "10", "boolean": "1"} {
		key, _ := parsePrimitive(kind)
		_, err := partitionValue(key, text)
		require.Error(t, err, "%s %s", kind, text)
	}
}

func FuzzTypes(f *testing.F) {
	f.Add("map<string,array<struct<a:decimal(9,2),b:char(3)>>>")
	f.Add(`{"type":"struct","fields":[{"name":"a","type":{"type":"array","elementType":"long"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseHiveType(text, 0)
		if err != nil {
			parsed, err = parseSparkType([]byte(text), 0)
		}
		if err == nil {
			require.NotNil(t, newLayout(&definition{Columns: []field{parsed}}, fieldIDs{}, 0).schema.Field(0).Type)
		}
	})
}

func FuzzFooter(f *testing.F) {
	content := parquetOf(f, longColumn("id", noFieldID), []int64{1, 0}, []int64{2})
	f.Add(content[len(content)-trailerSize-int(binary.LittleEndian.Uint32(content[len(content)-trailerSize:])) : len(content)-trailerSize])
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if parsed, err := parseFooter(t.Context(), encoded); err == nil {
			require.GreaterOrEqual(t, parsed.Rows, int64(0))
			_, err = pack(parsed)
			require.NoError(t, err)
		}
	})
}
