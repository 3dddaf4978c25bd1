package cli

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/broker/brokertest"
	"icebroker/internal/location"
)

func TestCommonPrefixesStayBelowTheBucket(t *testing.T) {
	tables, err := location.ParseSet(
		"s3://a/external/x/t", "s3a://a/hive/warehouse/one.db/t", "s3://a/hive/warehouse/two.db/t", "s3://a/loose", "gs://b/lake/db/t")
	require.NoError(t, err)
	assert.Equal(t, []string{"s3://a/hive/warehouse", "gs://b/lake/db", "s3://a/external/x", "s3://a/loose"}, commonPrefixes(tables))
}

func TestPaths(t *testing.T) {
	for text, want := range map[string]path{
		"lake.sales.orders": {"lake", "sales", "orders"}, `lake."a.b".t`: {"lake", "a.b", "t"}, "lake.`a.b`": {"lake", "a.b"},
		`"say ""hi""".a b/c`: {`say "hi"`, "a b/c"}, "lake.": {"lake"},
	} {
		got, err := parsePath(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		again, _ := parsePath(got.String())
		assert.Equal(t, want, again)
	}
	for _, text := range []string{"", "a..b", `a."b`, `"a"b`} {
		_, err := parsePath(text)
		assert.Error(t, err, text)
	}
}

func TestInitAllowsTheDirectoryOfAddedFiles(t *testing.T) {
	b := brokertest.Start(t, `catalogs: {lake: {storage: {warehouse: "file://$DIR/lake"}}}`)
	b.Root.CreateNamespace("lake", "db")
	directory := b.Root.Post("lake/namespaces/db/tables", brokertest.Table("t")).Want(200).Get("metadata.location").Str
	var manifest, list bytes.Buffer
	id, spec := int64(1), *iceberg.UnpartitionedSpec
	added, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentData, "file:///imports/raw/events/day=1/1.parquet", iceberg.ParquetFile, nil, nil, nil, 1, 1)
	require.NoError(t, err)
	listed, err := iceberg.WriteManifest(directory+"/metadata/m.avro", &manifest, 2, spec,
		iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64}), id,
		[]iceberg.ManifestEntry{iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &id, &id, &id, added.Build())})
	require.NoError(t, err)
	require.NoError(t, iceberg.WriteManifestList(2, &list, id, nil, &id, 0, []iceberg.ManifestFile{listed}))
	for name, content := range map[string][]byte{"m.avro": manifest.Bytes(), "snap-1.avro": list.Bytes()} {
		require.NoError(t, os.WriteFile(strings.TrimPrefix(directory, "file://")+"/metadata/"+name, content, 0o600))
	}
	b.Root.Post("lake/namespaces/db/tables/t", strings.Replace(brokertest.Append("main", 0, 1, 1), "file:///nowhere", directory+"/metadata", 1)).Want(200)

	t.Setenv(upstreamSecretVariable, brokertest.Secret)
	var out, problems strings.Builder
	code := Run([]string{"init", "--rest", b.URL + "/api/catalog", "--remote-catalog", "lake", "--upstream-client-id", "root", "--output", "-", "--json"}, &out, &problems)
	require.Zero(t, code, problems.String())
	assert.Empty(t, problems.String())
	assert.ElementsMatch(t, []any{"file://" + b.Dir + "/lake/db", "file:///imports/raw"}, gjson.Get(out.String(), "found.prefixes").Value())
}
