package engines

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func settingsOf(t *testing.T, engine string, edit func(*Target)) *Settings {
	target := Target{
		Catalog: Catalog{Name: "lake", Stores: []Store{{Scheme: "s3", Provider: "sts", Endpoint: "http://minio", Region: "r", PathStyle: true}}},
		URL:     "https://broker/", ClientID: "etl", ClientSecret: "s",
	}
	edit(&target)
	s, err := For(engine, target)
	require.NoError(t, err)
	return s
}

func TestValuesStayText(t *testing.T) {
	awkward := func(target *Target) { target.Name, target.ClientSecret = "a.b`\"'", "x'\\\"\né😀" }
	for engine, want := range map[string][]string{
		"spark":     {`spark.sql.catalog.a_b___.credential=etl:x'\u005c"\u000a\u00e9\ud83d\ude00` + "\n"},
		"trino":     {`oauth2.credential=etl:x'\u005c"\u000a\u00e9\ud83d\ude00` + "\n"},
		"flink":     {"CREATE CATALOG `a_b___`", "'credential' = 'etl:x''\\\"\né😀'"},
		"duckdb":    {"ATTACH 'a.b`\"''' AS \"a_b___\"", "CLIENT_SECRET 'x''\\\"\né😀'"},
		"pyiceberg": {`"credential": "etl:x'\\\"\né😀"`},
	} {
		for _, part := range want {
			assert.Contains(t, settingsOf(t, engine, awkward).Text, part)
		}
	}
	_, err := For("trino", Target{ClientSecret: "${ENV:HOME}"})
	assert.ErrorContains(t, err, "reference")
}

func TestEnginesAskOnlyForWhatTheCatalogGives(t *testing.T) {
	for provider, want := range map[string]string{"sts": "vended-credentials", "sign": "remote-signing", "none": "", "": ""} {
		with := func(target *Target) { target.Stores[0].Provider = provider }
		assert.Equal(t, want, settingsOf(t, "flink", with).Properties[delegationKey], provider)
		assert.Equal(t, provider == "sts", settingsOf(t, "trino", with).Properties["iceberg.rest-catalog.vended-credentials-enabled"] == "true")
	}
	without := func(target *Target) { target.Stores[0].Provider = "" }
	assert.Equal(t, "none", settingsOf(t, "pyiceberg", without).Properties[delegationKey])
	assert.Contains(t, settingsOf(t, "duckdb", without).SQL[1], "ACCESS_DELEGATION_MODE 'none'")
}

func TestTrinoGetsOnlyThePropertiesThatItsReleaseKnows(t *testing.T) {
	const nested = "iceberg.rest-catalog.nested-namespace-enabled"
	latest := settingsOf(t, "trino", func(target *Target) { target.Mounts = true })
	assert.Equal(t, "true", latest.Properties[nested])
	assert.Contains(t, latest.Text, "Trino 465")

	old := settingsOf(t, "trino", func(target *Target) { target.Mounts, target.TrinoVersion = true, 434 })
	assert.NotContains(t, old.Properties, nested)
	assert.NotContains(t, old.Properties, "iceberg.rest-catalog.vended-credentials-enabled")
	assert.Contains(t, old.Text, "Nested namespaces need Trino 465")

	_, err := For("trino", Target{Realm: "b", TrinoVersion: 480})
	assert.ErrorContains(t, err, "481")
}

func TestTrinoVendsOnEachCloudFromItsOwnRelease(t *testing.T) {
	const vended = "iceberg.rest-catalog.vended-credentials-enabled"
	for _, cloud := range []struct {
		store      Store
		first      int
		key, value string
	}{
		{Store{Scheme: "gs", Provider: "gcs"}, 480, "gcs.auth-type", "APPLICATION_DEFAULT"},
		{Store{Scheme: "abfss", Provider: "azure", AzureDomain: "core.usgovcloudapi.net"}, 481, "azure.endpoint", "core.usgovcloudapi.net"},
	} {
		release := func(version int) *Settings {
			return settingsOf(t, "trino", func(target *Target) { target.Stores[0], target.TrinoVersion = cloud.store, version })
		}
		for _, version := range []int{cloud.first, 0} {
			assert.Subset(t, release(version).Properties, map[string]string{vended: "true", cloud.key: cloud.value})
		}
		old := release(cloud.first - 1)
		assert.NotContains(t, old.Properties, vended)
		assert.NotContains(t, old.Properties, cloud.key)
		assert.Contains(t, old.Text, fmt.Sprintf("need Trino %d or later: add Trino's own storage keys", cloud.first))
	}
}
