//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/scan/scantest"
	"icebroker/internal/testenv"
)

const planningCatalog = `
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
catalogs:
  lake:
    storage: {warehouse: s3://warehouse/plans, endpoint: "${S3_ENDPOINT}", region: us-east-1, path-style-access: true,
      access-key-id: "${S3_KEY}", secret-access-key: "${S3_SECRET}", vending: {provider: sts}}
    roles: {writers: {members: [engineers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}}
`

// planningBench is a broker with the table db.t, which has 1,000 manifests in MinIO.
type planningBench struct {
	*testing.B
	server     broker
	connection properties
}

func startPlanningBench(b *testing.B, filesEach int) planningBench {
	server, s3 := startBroker(b, planningCatalog), testenv.SharedMinIO(b)
	api := server.login(b, "etl")
	post := func(path, body string) {
		status, reply := api.do(b, http.MethodPost, "lake/namespaces"+path, body)
		require.Equal(b, http.StatusOK, status, "%s", reply)
	}
	post("", `{"namespace":["db"]}`)
	post("/db/tables", scantest.Create("t"))
	post("/db/tables/t", scantest.InBucket(b, s3.S3, api.load(b, "lake", "db.t").Metadata.Location).Append(b, 1000, filesEach))
	return planningBench{b, server, server.connect(b, "pyiceberg", "lake", "etl").Properties}
}

// fastJava has the compiler that the tests' JVMs go without.
func fastJava(b *testing.B) *testenv.Dialog {
	command := testenv.Java(b, "java/PlanScans.java")
	command.Args = slices.DeleteFunc(command.Args, func(arg string) bool { return strings.HasPrefix(arg, "-XX:TieredStopAtLevel") })
	return command.Dialog(b)
}

// A timedScan looks for a value of a column, which differs from round to round by a step.
type timedScan struct {
	name, column       string
	first, step, files int
}

var (
	oneFile      = timedScan{name: "one file, by its bounds", column: "id", step: 100_003, files: 1}
	onePartition = timedScan{name: "one partition", column: "batch", step: 1, files: 100}
	everyFile    = timedScan{name: "every file", column: "count", first: 30, files: 100_000}
)

// plan returns the milliseconds that a client took over a plan of a table that it had just loaded.
func (b planningBench) plan(client *testenv.Dialog, mode string, scan timedScan, round int) float64 {
	rows, err := client.Ask(toJSON(b, []any{merged(b.connection, properties{"scan-planning-mode": mode}), "time", "db.t", mode, scan.column, scan.first + round*scan.step}))
	require.NoError(b, err)
	count, nanoseconds, _ := strings.Cut(rows[0], " ")
	require.Equal(b, strconv.Itoa(scan.files), count)
	took, _ := strconv.ParseFloat(nanoseconds, 64)
	return took / 1e6
}

// race lets the client and the broker plan in turn, and logs the medians of the rounds that follow the warm-up.
func (b planningBench) race(name string, client *testenv.Dialog, scan timedScan, warmUp, rounds int, beforeBroker func()) {
	var own, brokers []float64
	for round := range warmUp + rounds {
		own = append(own, b.plan(client, "client", scan, round))
		beforeBroker()
		brokers = append(brokers, b.plan(client, "server", scan, round))
	}
	median := func(took []float64) float64 { return slices.Sorted(slices.Values(took[warmUp:]))[rounds/2] }
	b.Logf("%-42s own %8.1f ms, broker's %7.1f ms, ratio %6.1f", name+", "+scan.name, median(own), median(brokers), median(own)/median(brokers))
}

func BenchmarkPlanningInJava(b *testing.B) {
	bench, java, keepCache := startPlanningBench(b, 100), fastJava(b), func() {}
	bench.race("warm", java, oneFile, 2, 5, keepCache)
	bench.race("warm", java, everyFile, 1, 3, keepCache)
	bench.race("warm", java, onePartition, 300, 101, keepCache)
	// Only the broker is cold. The JVM has compiled its planner by now.
	restart := func() { bench.server.Restart(b) }
	bench.race("cold", java, oneFile, 0, 5, restart)
	bench.race("cold", java, onePartition, 0, 15, restart)
}

func BenchmarkPlanningInPyIceberg(b *testing.B) {
	bench, python, keepCache := startPlanningBench(b, 100), sharedPyIceberg(b), func() {}
	bench.race("warm", python, oneFile, 1, 3, keepCache)
	bench.race("warm", python, onePartition, 5, 51, keepCache)
}

func BenchmarkPlanningAMillionFiles(b *testing.B) {
	bench, scan := startPlanningBench(b, 1000), everyFile
	scan.files = 1_000_000
	took := bench.plan(fastJava(b), "server", scan, 0)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", bench.server.Pid()))
	require.NoError(b, err)
	b.Logf("%.0f ms, with a peak of %s in the broker, whose cache is 256 MiB", took, regexp.MustCompile(`VmHWM:\s*(.*)`).FindSubmatch(status)[1])
}
