package metadata

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The expected values are the table of transforms in Iceberg's specification.
func TestIcebergGoKnowsWhichTransformTakesWhichType(t *testing.T) {
	const timestamps = "timestamp timestamptz timestamp_ns timestamptz_ns"
	const anyType = "boolean int long float double decimal date time string uuid fixed binary unknown " + timestamps
	for transform, takes := range map[string]string{
		"year": "date " + timestamps, "month": "date " + timestamps, "day": "date " + timestamps, "hour": timestamps,
		"truncate[4]": "int long decimal string binary",
		"truncate[0]": "int long decimal string binary",
		"bucket[4]":   "int long decimal string binary time uuid fixed date " + timestamps,
		"identity":    anyType,
		"void":        anyType + " variant geometry geography",
		"zorder":      anyType + " variant geometry geography",
		"bucket[-1]":  anyType + " variant geometry geography",
	} {
		for _, spelling := range []string{transform, strings.ToUpper(transform)} {
			for name := range primitives {
				assert.Equal(t, slices.Contains(strings.Fields(takes), name), canTransform(spelling, &Type{Name: name}), "%s of %s", spelling, name)
			}
			assert.True(t, canTransform(spelling, &Type{Name: "a_newer_type"}), spelling)
		}
	}
}

func TestATransformIsStoredAsItWasSentButForItsCase(t *testing.T) {
	for sent, stored := range map[string]string{
		"Bucket[16]": "bucket[16]", "truncate[007]": "truncate[007]", "bucket[2147483647]": "bucket[2147483647]", "VOID": "void",
		"ZOrder": "ZOrder", "Bucket[x]": "Bucket[x]", "bucket[0]": "", "Truncate[2147483648]": "",
	} {
		field := sourceTransform{Transform: sent, SourceID: new(int32(1))}
		if err := field.normalize("partition"); stored == "" {
			assert.ErrorContains(t, err, "positive 32-bit integer", sent)
		} else if assert.NoError(t, err, sent) {
			assert.Equal(t, stored, field.Transform)
		}
	}
}

// These are the reasons why schemas and partition specs have types of our own. Once a row fails because iceberg-go
// keeps what it holds, that reason is gone.
func TestOurTypesKeepWhatIcebergGoLosesOrRefuses(t *testing.T) {
	column := func(members string) string {
		return fmt.Sprintf(`{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"c","required":false,%s}]}`, members)
	}
	for name, test := range map[string]struct {
		text, kept    string
		ours, library any
	}{
		"a column's unknown member": {column(`"type":"int","newer":true`), `"newer":true`, new(Schema), new(iceberg.Schema)},
		"a long default":            {column(`"type":"long","write-default":9007199254740993`), "9007199254740993", new(Schema), new(iceberg.Schema)},
		"a newer type":              {column(`"type":"interval"`), `"interval"`, new(Schema), new(iceberg.Schema)},
		"a type in upper case":      {column(`"type":"LONG"`), `"long"`, new(Schema), new(iceberg.Schema)},
		"a stated default CRS":      {column(`"type":"geometry(OGC:CRS84)"`), "OGC:CRS84", new(Schema), new(iceberg.Schema)},
		"a partition field's unknown member": {
			`{"spec-id":0,"fields":[{"name":"p","transform":"identity","source-id":1,"field-id":1000,"newer":true}]}`,
			`"newer":true`, new(partitionSpec), new(iceberg.PartitionSpec),
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, jsonv2.Unmarshal([]byte(test.text), test.ours))
			assert.Contains(t, string(marshal(test.ours)), test.kept)
			if err := json.Unmarshal([]byte(test.text), test.library); err != nil {
				t.Log("iceberg-go refuses it:", err)
				return
			}
			again, err := json.Marshal(test.library)
			require.NoError(t, err)
			assert.NotContains(t, string(again), test.kept)
		})
	}
}
