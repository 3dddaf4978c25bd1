//go:build integration

package upgradetest

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// check runs against the current program, after the upgrade.
type check func(t *testing.T, upgraded *installation)

// subjects are what users store. Each has the release store its part, and returns the check that the part is in use.
var subjects = []struct {
	name  string
	store func(t *testing.T, old *installation) check
}{
	{"namespaces", storeNamespaces},
	{"tables", storeTables},
	{"views", storeViews},
	{"generic tables", storeGenericTables},
	{"policies", storePolicies},
	{"idempotency keys", storeIdempotencyKeys},
	{"principals", storePrincipals},
	{"grants", storeGrants},
	{"declared objects", storeDeclaredObjects},
	{"another realm", storeAnotherRealm},
	{"a connection's secret", storeConnectionSecret},
	{"vended native tables", storeVendedTables("lake")},
	{"vended Hive tables", storeVendedTables("hive")},
	{"queued purges", storeQueuedPurges},
}

func TestIntegrationUpgradeOpensASQLiteStore(t *testing.T) {
	testUpgrades(t, onSQLite, func(*testing.T, *installation) {})
}

func TestIntegrationUpgradeOpensAPostgresStore(t *testing.T) {
	testUpgrades(t, onPostgres, func(*testing.T, *installation) {})
}

func TestIntegrationUpgradeRestoresABackup(t *testing.T) {
	testUpgrades(t, onPostgres, func(t *testing.T, site *installation) {
		backup := filepath.Join(testenv.TempDir(t), "backup")
		site.command(site.program, "backup", backup).Run(t)
		site.storeSettings = "  secret-key: " + secretKey + "\n" // an empty SQLite store
		require.NoError(t, os.RemoveAll(site.dataDir))
		site.command(testenv.BrokerBinary(t), "restore", backup).Run(t)
	})
}

const secretKey = "the secret key of these tests"

// onSQLite leaves the program to generate its secret key.
func onSQLite(*testing.T) string { return "" }

func onPostgres(t *testing.T) string {
	return "  secret-key: " + secretKey + "\n  store: " + testenv.SharedPostgres(t).NewDatabase(t) + "\n"
}

// testUpgrades upgrades from each release. whileStopped runs after the release has stopped.
func testUpgrades(t *testing.T, storeSettings func(*testing.T) string, whileStopped func(*testing.T, *installation)) {
	for _, release := range releases {
		t.Run(release.version, func(t *testing.T) {
			site := install(t, release.program(t), storeSettings(t))
			checks := make([]check, len(subjects))
			for i, subject := range subjects {
				checks[i] = subject.store(t, site)
			}
			answers := site.readWatched(t)
			site.server.Stop(syscall.SIGTERM)
			whileStopped(t, site)
			site.storageProxy.Inject(nil)

			site.start(t, testenv.BrokerBinary(t))
			t.Run("the same answers", func(t *testing.T) { site.requireSameAnswers(t, answers) })
			// A second start reads whatever a migration wrote during the first.
			site.server.Stop(syscall.SIGTERM)
			site.server.Restart(t)
			t.Run("the same answers after a restart", func(t *testing.T) { site.requireSameAnswers(t, answers) })
			for i, subject := range subjects {
				t.Run(subject.name, func(t *testing.T) { checks[i](t, site) })
			}
		})
	}
}
