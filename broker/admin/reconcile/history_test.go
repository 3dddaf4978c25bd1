package reconcile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/conf"
)

const versionedFile = `
owner: team
revision: "<a> & \u2028 \b é"
opa: {url: "https://opa.test/v1?a&b", token: t, timeout: 1500ms, tls: {}}
oidc: {corp: {issuer: "https://id.test", audience: a, roles: {z: [r], a: [], none: null}}}
principals: {z: {secret: s, roles: [r]}, a: {}, m: {acts-for: []}}
catalogs:
  hive:
    connection: {type: hive, uri: "thrift://hms:9083", tls: {}, read-only: false, lock-free: true, max-concurrency: 8}
    storage: {warehouse: "hdfs://nn/lake", hdfs: {}}
    properties: {z: "", a: "1"}
    roles: {empty: {}, r: {members: [r], grants: [{namespace: [a, b], table: t, privileges: [TABLE_READ_DATA]}]}}
  rest:
    connection: {type: rest, uri: "https://rest.test", headers: {Z: z, A: a}, auth: {type: bearer, token: t}}
  all: {mounts: {z: {catalog: hive}, a: {catalog: rest, namespace: [db]}}}
`

// Stores of format 1 hold these digests. With others, an old replica's file would count as new, and be applied.
func TestVersionsKeepTheirStoredDigests(t *testing.T) {
	path := filepath.Join(t.TempDir(), "icebroker.yaml")
	require.NoError(t, os.WriteFile(path, []byte(versionedFile), 0o600))
	file, err := conf.Load(path)
	require.NoError(t, err)
	assert.Equal(t, Version("79caf1b3dff72ede651b0cb087aa2a75"), VersionOf(&file.Realm))
	assert.Equal(t, Version("e10808d43975dc400731053386849f86"), VersionOf(&conf.Realm{}))
	assert.Equal(t, Version("5b5566edf47bd4fd3877699da1f2d031"), VersionOf([]string(nil), ""), "no other realms")
	assert.Equal(t, Version("1366e0de8f1e2521120175d574d1514f"), VersionOf([]string{"a", "b"}, "2"))
	assert.Equal(t, Version("ddb42324af58c30b261f2c8d070f6432"), VersionOf("a <root> secret & more", ""))
}
