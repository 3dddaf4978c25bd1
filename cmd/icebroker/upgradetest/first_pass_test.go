//go:build integration

package upgradetest

import (
	"bytes"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

func hangOn(text string) testenv.Injector {
	return func(request []byte) testenv.Fault {
		if bytes.Contains(request, []byte(text)) {
			return testenv.Hang
		}
		return testenv.Pass
	}
}

// Release 0.1.0 had no inventory. The first pass hangs on the metastore's listing, and on one native table's file.
func TestIntegrationUpgradeVendsWhileTheFirstPassIsHeldUp(t *testing.T) {
	site := install(t, releases[0].program(t), onSQLite(t))
	checks := map[string]check{}
	for _, catalog := range []string{"lake", "hive"} {
		_, checks[catalog] = vendForTables(t, site, catalog)
	}
	site.root(t).Post("lake/namespaces/"+site.name+"/tables", brokertest.Table("obstacle")).Want(http.StatusOK)
	hiveTables, addedFile := "hive/namespaces/"+site.name+"/tables", site.warehouse("hive")+"/imports/1.parquet"
	require.NoError(t, wholeBucket(t).write(addedFile, nil))
	createTableWithFiles(t, site.root(t), hiveTables, "added", addedFile)
	site.server.Stop(syscall.SIGTERM)
	site.metastoreProxy.Inject(hangOn("get_all_tables"))
	site.storageProxy.Inject(hangOn("/obstacle"))
	site.start(t, testenv.BrokerBinary(t))

	report := func(catalog, page string) *brokertest.Reply {
		return site.root(t).Get(ownAPI + "/catalogs/" + catalog + "/table-report?page=" + page).Want(http.StatusOK)
	}
	location, files := vend(t, site.root(t), hiveTables+"/added")
	require.NoError(t, files.write(location+"/data/2.parquet", nil))
	require.Error(t, files.stat(addedFile), "the release did not open it either")
	// The token 1 asks for any pass at all.
	for catalog, keepsWorking := range checks {
		keepsWorking(t, site)
		require.Equal(t, "1", report(catalog, "1").Get("next").Str, "no pass over %s should have ended", catalog)
	}

	site.server.Stop(syscall.SIGTERM)
	site.metastoreProxy.Inject(nil)
	site.storageProxy.Inject(nil)
	site.server.Restart(t)
	var unadopted []string
	for catalog, keepsWorking := range checks {
		for token, more := "", true; more; more = token != "" {
			page := report(catalog, token)
			token, unadopted = page.Get("next").Str, append(unadopted, page.Strings(`findings.#(trouble=="unadopted")#.place`)...)
		}
		keepsWorking(t, site)
	}
	require.Equal(t, []string{site.warehouse("hive") + "/imports"}, unadopted)
}
