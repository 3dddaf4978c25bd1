package accesstest

import (
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

// tripwire is an address that counts the connections made to it, and hangs up.
func tripwire(t *testing.T) (string, *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	count := &atomic.Int64{}
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			count.Add(1)
			_ = connection.Close()
		}
	}()
	return listener.Addr().String(), count
}

// anyBody has the members that make it a valid request for most routes.
const anyBody = `{"name":"t","schema":` + brokertest.Schema + `,"namespace":["db"],"metadata-location":"s3://b/w/db/t/metadata/1.json",
	"source":{"namespace":["db"],"name":"t"},"destination":{"namespace":["db"],"name":"u"},"requirements":[],"updates":[],
	"table-changes":[{"identifier":{"namespace":["db"],"name":"t"},"requirements":[],"updates":[]}],
	"region":"us-east-1","method":"GET","uri":"http://127.0.0.1/b/w/db/t/data/1.parquet","headers":{},"report-type":"scan-report",
	"currentEntityVersion":1,"properties":{},"principal":{"name":"x"},"principalRole":{"name":"x"},"catalogRole":{"name":"x"},
	"catalog":{"name":"x","type":"EXTERNAL","connectionConfigInfo":{"connectionType":"ICEBERG_REST","uri":"http://127.0.0.1:1"}},
	"grant":{"type":"catalog","privilege":"TABLE_READ_DATA"}}`

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

// pathIn fills in a route's wildcards, and adds the parameters by which some routes name their catalog.
func pathIn(catalog, pattern string) string {
	names := map[string]string{
		"{prefix}": catalog, "{catalogName}": catalog, "{catalog}": catalog, "{namespace}": "db",
		"{principalName}": "root", "{principalRoleName}": "service_admin", "{catalogRoleName}": "catalog_admin",
	}
	return wildcard.ReplaceAllStringFunc(pattern, func(name string) string {
		if value, known := names[name]; known {
			return value
		}
		return "t"
	}) + "?operation=LOAD_TABLE&warehouse=" + catalog + "&path=" + catalog
}

func TestEveryRouteRefusesStrangersBeforeAnyBackendCall(t *testing.T) {
	address, calls := tripwire(t)
	b := brokertest.Start(t, strings.ReplaceAll(`
principals:
  nobody: {secret: $SECRET, roles: [idle]}
catalogs:
  native:
    storage: &s3 {warehouse: "s3://b/w", endpoint: "http://ADDRESS", access-key-id: id, secret-access-key: key, vending: {provider: none}}
    roles: {empty: {members: [idle]}}
  hive: {connection: {type: hive, uri: "thrift://ADDRESS"}, storage: *s3}
  rest: {connection: {type: rest, uri: "http://ADDRESS"}}
  all: {mounts: {db: {catalog: rest, namespace: [db]}}}
realms:
  tenant: {root-secret: $SECRET}
`, "ADDRESS", address))
	foreign := b.Anonymous().With("Polaris-Realm", "tenant").SignIn("root", brokertest.Secret)
	strangers := map[string]struct {
		*brokertest.Client
		status int
	}{
		"no token":              {b.Anonymous(), http.StatusUnauthorized},
		"another realm's token": {foreign.With("Polaris-Realm", "POLARIS"), http.StatusUnauthorized},
		"in another realm":      {b.Root.With("Polaris-Realm", "tenant"), http.StatusUnauthorized},
		"no grants":             {b.As("nobody"), http.StatusForbidden},
	}
	routes := b.Server().Routes()
	require.Greater(t, len(routes), 60)
	for _, route := range routes {
		for who, stranger := range strangers {
			if stranger.status == http.StatusForbidden && strings.HasSuffix(route.Path, "/whoami") {
				continue // it tells callers only about themselves
			}
			catalogs, bodies := []string{"rest"}, []string{anyBody}
			// The old signing route names its table in the body, so a malformed one is about no catalog.
			if stranger.status == http.StatusForbidden && !strings.HasSuffix(route.Path, "/aws/s3/sign") {
				catalogs, bodies = []string{"native", "hive", "rest", "all", "absent"}, []string{anyBody, "", "{"}
			}
			for _, catalog := range catalogs {
				for _, body := range bodies {
					reply := stranger.Do(route.Method, pathIn(catalog, route.Path), body)
					assert.Equal(t, stranger.status, reply.Status, "%s: %s %s in %s with %.9q: %s", who, route.Method, route.Path, catalog, body, reply.Body)
				}
			}
		}
	}
	assert.Zero(t, calls.Load())

	for _, catalog := range []string{"hive", "rest"} {
		before := calls.Load()
		b.Root.Get(catalog + "/namespaces").Want(http.StatusServiceUnavailable)
		assert.Greater(t, calls.Load(), before, "the wire does trip")
	}
}
