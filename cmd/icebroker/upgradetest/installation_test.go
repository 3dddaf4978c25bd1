//go:build integration

package upgradetest

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

const (
	management = "/api/management/v1"
	ownAPI     = "/api/icebroker/v1"
)

// declarations is all that the configuration file declares. The rest is made through the API: a file is applied
// again at each start, which would hide that the store had lost something.
const declarations = `
principals:
  declared: {secret: "${ROOT_SECRET}", roles: [declared_role]}
realms:
  other: {root-secret: "${ROOT_SECRET}"}
`

// installation is one user's broker, with the address, store and files that outlast an upgrade. It has the native
// catalog "lake" and the Hive catalog "hive", which both vend credentials for MinIO.
type installation struct {
	// name keeps installations apart in the shared bucket and metastore.
	name                         string
	address, dataDir, configFile string
	// storeSettings are lines of the configuration's server section.
	storeSettings                string
	storageProxy, metastoreProxy *testenv.Proxy

	program string
	server  *testenv.Process
	// rootHeader has the token that the release issued, so every check also shows that old tokens hold.
	rootHeader http.Header
	watched    []string

	t *testing.T
}

var installations atomic.Int64

func install(t *testing.T, program, storeSettings string) *installation {
	minio, dir := testenv.SharedMinIO(t), testenv.TempDir(t)
	site := &installation{
		name: fmt.Sprint("site", installations.Add(1)), address: testenv.Loopback(testenv.FreePort(t)),
		dataDir: filepath.Join(dir, "data"), configFile: filepath.Join(dir, "icebroker.yaml"), storeSettings: storeSettings,
		storageProxy:   testenv.StartProxy(t, strings.TrimPrefix(minio.Endpoint, "http://")),
		metastoreProxy: testenv.StartProxy(t, testenv.SharedMetastore(t).Addr), t: t,
	}
	site.start(t, program)
	root := site.anonymous(t).SignIn("root", testenv.RootSecret)
	site.rootHeader = root.Header

	for catalog, connection := range map[string]string{
		"lake": "", "hive": fmt.Sprintf(`"connection":{"type":"hive","uri":%q,"timeout":"2m"},`, "thrift://"+site.metastoreProxy.Addr),
	} {
		root.Post(ownAPI+"/catalogs", fmt.Sprintf(`{"name":%q,%s"properties":{"team":"data"},"storage":{"warehouse":%q,
			"endpoint":"http://%s","region":%q,"path-style-access":true,"access-key-id":%q,"secret-access-key":%q,
			"vending":{"provider":"sts"}}}`,
			catalog, connection, site.warehouse(catalog), site.storageProxy.Addr, minio.Region, minio.AccessKey, minio.SecretKey,
		)).Want(http.StatusCreated)
		site.grantAllContent(root, catalog)
		site.watch(t, ownAPI+"/catalogs/"+catalog, site.warehouse(catalog))
	}
	site.watch(t, management+"/catalogs", "lake", "hive")
	return site
}

func (site *installation) grantAllContent(root *brokertest.Client, catalog string) {
	root.Do(http.MethodPut, management+"/catalogs/"+catalog+"/catalog-roles/catalog_admin/grants",
		`{"grant":{"type":"catalog","privilege":"CATALOG_MANAGE_CONTENT"}}`).Want(http.StatusCreated)
}

func (site *installation) warehouse(catalog string) string {
	return testenv.SharedMinIO(site.t).Location(site.name + "/" + catalog)
}

// command returns a command line of program with the installation's configuration.
func (site *installation) command(program, verb string, args ...string) testenv.Command {
	require.NoError(site.t, os.WriteFile(site.configFile, []byte(testenv.ServerSection+site.storeSettings+declarations), 0o600))
	return testenv.Command{
		Name: filepath.Base(program) + " " + verb, Args: append([]string{program, verb, "--config", site.configFile}, args...),
		Env:   []string{"LISTEN=" + site.address, "DATA_DIR=" + site.dataDir, "ROOT_SECRET=" + testenv.RootSecret},
		Ready: testenv.Answering("http://" + site.address + "/readyz"),
	}
}

func (site *installation) start(t *testing.T, program string) {
	site.program, site.server = program, site.command(program, "serve").Start(t)
}

func (site *installation) withHeader(t *testing.T, header http.Header) *brokertest.Client {
	return &brokertest.Client{T: t, URL: "http://" + site.address, Header: header}
}

func (site *installation) anonymous(t *testing.T) *brokertest.Client {
	return site.withHeader(t, http.Header{})
}

func (site *installation) root(t *testing.T) *brokertest.Client {
	return site.withHeader(t, site.rootHeader)
}

// watch notes a path whose answer to root must be the same after the upgrade. The texts show that it is not empty.
func (site *installation) watch(t *testing.T, path string, texts ...string) {
	t.Helper()
	site.root(t).Get(path).Want(http.StatusOK, texts...)
	site.watched = append(site.watched, path)
}

func (site *installation) readWatched(t *testing.T) map[string]string {
	answers := map[string]string{}
	for _, path := range site.watched {
		answers[path] = site.root(t).Get(path).Want(http.StatusOK).Body
	}
	return answers
}

func (site *installation) requireSameAnswers(t *testing.T, before map[string]string) {
	for path, after := range site.readWatched(t) {
		assertKept(t, path, gjson.Parse(before[path]), gjson.Parse(after))
	}
}

// assertKept compares two JSON values. An object may have gained members, as answers do between releases.
func assertKept(t *testing.T, where string, before, after gjson.Result) {
	t.Helper()
	switch {
	case before.IsObject() && after.IsObject():
		members := after.Map()
		for name, value := range before.Map() {
			assertKept(t, where+" "+name, value, members[name])
		}
	case before.IsArray() && after.IsArray() && len(before.Array()) == len(after.Array()):
		for i, value := range before.Array() {
			assertKept(t, fmt.Sprint(where, " ", i), value, after.Array()[i])
		}
	case before.Type == gjson.String && after.Type == gjson.String:
		assert.Equal(t, before.Str, after.Str, where)
	default:
		assert.Equal(t, before.Raw, after.Raw, where)
	}
}
