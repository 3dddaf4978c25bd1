//go:build integration

package e2e

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// backends are the names of the catalogs that testdata/engines.yaml has for each kind of backend.
var backends = []string{"native", "hive", "rest"}

func onEach(t *testing.T, catalogs []string, test func(t *testing.T, catalog string)) {
	for _, catalog := range catalogs {
		t.Run(catalog, func(t *testing.T) { test(t, catalog) })
	}
}

var sharedReference = testenv.Shared(func(t testenv.T) *testenv.RESTCatalog {
	return testenv.StartRESTCatalogOn(t, testenv.SharedMinIO(t).S3, "rest")
})

// sharedBroker serves testdata/engines.yaml. Each test keeps to namespaces of its own.
var sharedBroker = testenv.Shared(func(t testenv.T) broker {
	catalogs, err := os.ReadFile(testenv.Root("testdata", "engines.yaml"))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return startBroker(t, string(catalogs), "METASTORE="+testenv.SharedMetastore(t).URI, "REFERENCE="+sharedReference(t).URI)
})

type broker struct{ *testenv.Broker }

func startBroker(t testenv.T, config string, env ...string) broker {
	s3 := testenv.SharedMinIO(t)
	env = append(env, "S3_ENDPOINT="+s3.Endpoint, "S3_KEY="+s3.AccessKey, "S3_SECRET="+s3.SecretKey)
	return broker{testenv.StartBroker(t, testenv.ServerSection+config, env...)}
}

func secretOf(principal string) string { return principal + "-secret-for-tests" }

type properties = map[string]string

func merged(all ...properties) properties {
	result := properties{}
	for _, p := range all {
		maps.Copy(result, p)
	}
	return result
}

func toJSON(t testing.TB, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

// metastoreClient returns the settings of a client that goes to a metastore directly.
func metastoreClient(t testing.TB, metastore *testenv.Metastore) properties {
	s3 := testenv.SharedMinIO(t)
	return merged(s3.Properties(), properties{
		"type": "hive", "uri": metastore.URI, "warehouse": s3.Location("hive"),
		"hive.hive2-compatible": "true", "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
	})
}

// A session makes plain HTTP requests to the Iceberg REST API.
type session struct{ base, token string }

func (b broker) login(t testing.TB, principal string) session {
	resp, err := http.PostForm(b.URI+"/v1/oauth/tokens", url.Values{
		"grant_type": {"client_credentials"}, "client_id": {principal}, "client_secret": {secretOf(principal)}, "scope": {"catalog"},
	})
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusOK, resp.StatusCode)
	var grant struct {
		Token string `json:"access_token"`
	}
	require.NoError(t, json.NewDecoder(resp.Body).Decode(&grant))
	return session{b.URI + "/v1/", grant.Token}
}

func (s session) do(t testing.TB, method, path, body string) (status int, reply []byte) {
	req, err := http.NewRequestWithContext(t.Context(), method, s.base+path, strings.NewReader(body))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/json")
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	reply, err = io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, reply
}

type loadedTable struct {
	MetadataLocation string `json:"metadata-location"`
	Metadata         struct {
		Location  string
		Current   int64 `json:"current-snapshot-id"`
		Snapshots []snapshot
	}
}

type snapshot struct {
	ID      int64 `json:"snapshot-id"`
	Parent  int64 `json:"parent-snapshot-id"`
	Summary properties
}

func tablePath(catalog, table string) string {
	namespace, name, _ := strings.Cut(table, ".")
	return catalog + "/namespaces/" + namespace + "/tables/" + name
}

// load returns a table, named as namespace.name.
func (s session) load(t testing.TB, catalog, table string) (loaded loadedTable) {
	status, reply := s.do(t, http.MethodGet, tablePath(catalog, table), "")
	require.Equal(t, http.StatusOK, status, "%s", reply)
	require.NoError(t, json.Unmarshal(reply, &loaded))
	return loaded
}

// history returns one summary value of the current snapshot and of each ancestor that has it.
func (l loadedTable) history(key string) (values []string) {
	byID := map[int64]snapshot{}
	for _, s := range l.Metadata.Snapshots {
		byID[s.ID] = s
	}
	for s, ok := byID[l.Metadata.Current]; ok; s, ok = byID[s.Parent] {
		if value, ok := s.Summary[key]; ok {
			values = append(values, value)
		}
	}
	return values
}
