//go:build integration

package kubetest

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

var alertsFile = chart + "/files/alerts.yaml"

type rule struct {
	Alert       string            `yaml:"alert,omitempty"`
	Record      string            `yaml:"record,omitempty"`
	Expr        string            `yaml:"expr"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

func alerts(t *testing.T) []rule {
	var file struct{ Groups []struct{ Rules []rule } }
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, alertsFile)), &file))
	require.Len(t, file.Groups, 1)
	return file.Groups[0].Rules
}

func panelQueries(t *testing.T) (queries []string) {
	dashboard := readFile(t, chart+"/files/dashboard.json")
	require.True(t, gjson.Valid(dashboard))
	for _, query := range gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten").Array() {
		queries = append(queries, strings.ReplaceAll(query.Str, "$__rate_interval", "5m"))
	}
	require.NotEmpty(t, queries)
	return queries
}

func promtool(t *testing.T, args ...string) {
	testenv.Command{Name: "promtool", Args: append([]string{testenv.Installed(t, "promtool", "promtool")}, args...)}.Run(t)
}

// symptoms holds, for each alert, an hour of a series with which it stays quiet, and of one with which it fires.
var symptoms = map[string]struct{ series, well, sick string }{
	"IcebrokerDown":                 {`icebroker_store_up`, "1x60", "1x10"},
	"IcebrokerStoreDown":            {`icebroker_store_up`, "1x58 0 0", "1x50 0x10"},
	"IcebrokerRequestsFailing":      {`icebroker_request_seconds_count{outcome="failed"}`, "0+1x60", "0+10x60"},
	"IcebrokerUpstreamDown":         {`icebroker_upstream_breaker_open`, "0x57 1x3", "0x50 1x10"},
	"IcebrokerCommitOutcomeUnknown": {`icebroker_commits_unknown_total`, "0x10 1x50", "0x55 1x5"},
	"IcebrokerMintsFailing":         {`icebroker_mint_failures_total`, "0x57 1x3", "0+1x60"},
	"IcebrokerConfigRejected":       {`icebroker_config_unapplied{reason="rejected"}`, "1x50 0x10", "0x50 1x10"},
	"IcebrokerConfigNotInForce":     {`icebroker_config_unapplied{reason="superseded"}`, "0x50 1x10", "1x60"},
	"IcebrokerJobsFailing":          {`icebroker_jobs_failing{kind="purges"}`, "0x50 1x10", "1x60"},
	"IcebrokerJobsSetAside":         {`icebroker_jobs_set_aside{kind="purges"}`, "0x60", "0x58 1 1"},
	"IcebrokerJobsGivenUp":          {`icebroker_jobs_given_up_total{kind="purges"}`, "7x60", "7x55 9x5"},
	"IcebrokerInventoryStale":       {`icebroker_inventory_age_seconds`, "0+50x60", "1800+60x60"},
	"IcebrokerSinkBehind":           {`icebroker_events_delay_seconds`, "30x60", "0+60x60"},
	"IcebrokerEventsLost":           {`icebroker_events_lost_total`, "7x60", "7x55 9x5"},
	"IcebrokerCertificateExpiring":  {`icebroker_certificate_expiry_timestamp_seconds`, "700000x60", "600000x60"},
}

const scenario = `
  - interval: 1m
    input_series:
      - {series: '%s', values: %q}
      - {series: 'icebroker_request_seconds_count{outcome="allowed"}', values: 0+100x60}
    promql_expr_test:
      - expr: count(ALERTS{alertname=%q, alertstate="firing"}) or vector(0)
        eval_time: 60m
        exp_samples: [{labels: "{}", value: %d}]`

func TestIntegrationEachAlertFiresAndHasARunbookEntry(t *testing.T) {
	runbook, tests := readFile(t, testenv.Root("docs", "runbook.md")), fmt.Sprintf("rule_files: [%q]\ntests:", alertsFile)
	require.Len(t, alerts(t), len(symptoms))
	for _, alert := range alerts(t) {
		require.Contains(t, symptoms, alert.Alert)
		symptom := symptoms[alert.Alert]
		tests += fmt.Sprintf(scenario, symptom.series, symptom.well, alert.Alert, 0) + fmt.Sprintf(scenario, symptom.series, symptom.sick, alert.Alert, 1)
		assert.Equal(t, "docs/runbook.md#"+strings.ToLower(alert.Alert), alert.Annotations["runbook_url"])
		assert.Contains(t, runbook, "\n## "+alert.Alert+"\n")
	}
	promtool(t, "check", "rules", alertsFile)
	promtool(t, "test", "rules", testenv.WriteFile(t, testenv.TempDir(t), "tests.yaml", tests))
}

func TestIntegrationTheDashboardsQueriesParse(t *testing.T) {
	var rules []rule
	for i, query := range panelQueries(t) {
		rules = append(rules, rule{Record: fmt.Sprint("panel_", i), Expr: query})
	}
	file, err := yaml.Marshal(map[string]any{"groups": []any{map[string]any{"name": "panels", "rules": rules}}})
	require.NoError(t, err)
	promtool(t, "check", "rules", testenv.WriteFile(t, testenv.TempDir(t), "panels.yaml", string(file)))
}

var (
	metricName = regexp.MustCompile(`icebroker_\w+`)
	grouping   = regexp.MustCompile(`by \(([^)]+)\)`)
	matcher    = regexp.MustCompile(`(icebroker_\w+)\{(\w+)!?=("\w+")\}`)
)

func TestIntegrationAlertsAndPanelsUseWhatTheServerExports(t *testing.T) {
	certificate, key := testenv.Certificate(t)
	address, metrics, closed := testenv.Loopback(testenv.FreePort(t)), testenv.Loopback(testenv.FreePort(t)), testenv.Loopback(testenv.FreePort(t))
	dir := testenv.TempDir(t)
	config := testenv.WriteFile(t, dir, "icebroker.yaml", fmt.Sprintf(`
server: {listen: %q, metrics-listen: %q, tls: {certificate: %q, key: %q}}
events:
  hook: {type: webhook, url: "http://%s", secret: the-secret-of-this-webhook}
catalogs:
  down:
    connection: {type: rest, uri: "http://%[5]s"}
    storage: {warehouse: "s3://b/w", endpoint: "http://%[5]s", access-key-id: id, secret-access-key: key, vending: {provider: sts}}
`, address, metrics, certificate, key, closed))
	binary := testenv.BrokerBinary(t)
	testenv.Command{Name: "icebroker", Args: []string{binary, "serve", "--config", config}, Dir: dir, Ready: testenv.Listening(metrics)}.Start(t)
	_, refusal, _ := testenv.Command{Args: []string{binary, "ls", "down", "--url", "https://" + address}, Dir: dir, Env: []string{"SSL_CERT_FILE=" + certificate}}.Try(t)
	require.Contains(t, refusal, "down")

	queries := panelQueries(t)
	for _, alert := range alerts(t) {
		queries = append(queries, alert.Expr)
	}
	var exported string
	eventually(t, func() bool {
		exported = (&bt.Client{T: t, URL: "http://" + metrics, Header: http.Header{}}).Get("/metrics").Want(http.StatusOK).Body
		return strings.Contains(exported, `sink="hook"`) // background work finds the sinks
	})
	exports := func(pattern string) bool { return regexp.MustCompile("(?m)^" + pattern).MatchString(exported) }
	for _, query := range queries {
		require.Regexp(t, metricName, query)
		for _, name := range metricName.FindAllString(query, -1) {
			assert.True(t, exports(name+`[{ ]`), "%s is not exported", name)
			for _, group := range grouping.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(group[1], ", ") {
					assert.True(t, exports(name+`\{.*\b`+label+`=`), "%s has no label %s", name, label)
				}
			}
		}
		for _, match := range matcher.FindAllStringSubmatch(query, -1) {
			assert.True(t, exports(match[1]+`\{.*\b`+match[2]+`=`+match[3]), "no series has the label and value in %s", match[0])
		}
	}
}
