//go:build integration

package replicatest

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

func TestIntegrationARollbackRevokesOnceNoReplicaRunsTheNewerFile(t *testing.T) {
	without := configuration(testenv.TempDir(t), "secret-key: "+secretKey, "store: "+testenv.SharedPostgres(t).NewDatabase(t))
	with := strings.Replace(without, "    storage:", "    roles: {r: {members: [readers], grants: [{privileges: [TABLE_READ_DATA]}]}}\n    storage:", 1)
	const namespaces = lake + "/namespaces"

	testenv.StartBroker(t, without).Stop(syscall.SIGTERM)
	testenv.StartBroker(t, with).Stop(syscall.SIGTERM)
	old := testenv.StartBroker(t, without)
	reader := signIn(t, old, "reader")
	reader.Get(namespaces).Want(http.StatusForbidden)
	old.Stop(syscall.SIGTERM)

	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		newer := testenv.StartBroker(t, with)
		old.Restart(t)
		reader.Get(namespaces).Want(http.StatusOK)
		newer.Stop(signal)
		require.Eventually(t, func() bool {
			status, _ := send(reader, http.MethodGet, namespaces, "")
			return status == http.StatusForbidden
		}, 2*time.Minute, 100*time.Millisecond)
		old.Stop(syscall.SIGTERM)
	}
}
