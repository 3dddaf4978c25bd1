package server_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

// scraper returns a server's setting for metrics, and a function that reads one series, or -1 if there is none.
func scraper(t *testing.T) (setting string, metric func(series string) float64) {
	address := testenv.Loopback(testenv.FreePort(t))
	return "  metrics-listen: " + address + "\n", func(series string) float64 {
		for line := range strings.Lines((&bt.Client{T: t, URL: "http://" + address, Header: http.Header{}}).Get("/metrics").Want(200).Body) {
			if text, found := strings.CutPrefix(line, series+" "); found {
				value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
				require.NoError(t, err)
				return value
			}
		}
		return -1
	}
}

func TestAMetricSaysWhyAFileIsNotInForce(t *testing.T) {
	setting, metric := scraper(t)
	r := run(t, t.TempDir(), setting+lake)
	await := func(want string) {
		t.Helper()
		eventually(t, func() bool {
			for _, reason := range []string{"rejected", "restart", "superseded"} {
				if value := metric(`icebroker_config_unapplied{reason="` + reason + `"}`); value < 0 || (value == 1) != (reason == want) {
					return false
				}
			}
			return true
		})
	}
	await("")
	r.write(setting + lake + "principles: {}\n")
	await("rejected")
	r.write(setting + "  max-requests: 99\n" + lake)
	await("restart")
	r.write(setting + lake)
	await("")
	r.root().Post("/api/icebroker/v1/apply", `{"declared": {"owner": "default"}, "prune": true}`).Want(200)
	await("superseded")
}

func TestMetricsCountUnknownCommitsAndFailedMints(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer refusing.Close()
	setting, metric := scraper(t)
	root := run(t, t.TempDir(), setting+`catalogs:
  down: {connection: {type: rest, uri: "http://`+testenv.Loopback(testenv.FreePort(t))+`"}}
  cloud:
    storage: {warehouse: "s3://b/w", endpoint: "`+refusing.URL+`", region: us-east-1, access-key-id: id, secret-access-key: key, vending: {provider: sts}}
`).root()
	root.CreateNamespace("cloud", "db")
	root.Post("cloud/namespaces/db/tables/absent", bt.Append("main", 0, 1, 1)).Want(404)
	require.Zero(t, metric("icebroker_commits_unknown_total"))
	require.Zero(t, metric("icebroker_mint_failures_total"))

	root.Post("down/namespaces/db/tables/t", bt.Append("main", 0, 1, 1)).Want(500, "CommitStateUnknownException")
	root.With("X-Iceberg-Access-Delegation", "vended-credentials").
		Post("cloud/namespaces/db/tables", bt.Table("t", `"stage-create":true`)).Want(503, "gave no credential")
	require.EqualValues(t, 1, metric("icebroker_commits_unknown_total"))
	require.EqualValues(t, 1, metric("icebroker_mint_failures_total"))
	require.EqualValues(t, 1, metric("icebroker_store_up"))
	require.GreaterOrEqual(t, metric(`icebroker_inventory_age_seconds{catalog="cloud",realm="POLARIS"}`), 0.0)
	require.Negative(t, metric(`icebroker_inventory_age_seconds{catalog="down",realm="POLARIS"}`), "its inventory is not kept up")
}
