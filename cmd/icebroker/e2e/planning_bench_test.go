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

	"icebroker/internal/model"
	"icebroker/internal/scan/scantest"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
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

// BenchmarkPlanning times plans in the client, on 1,000 manifests in MinIO. Its table has a million files for the last step.
func BenchmarkPlanning(b *testing.B) {
	server, s3 := startBroker(b, planningCatalog), testenv.SharedMinIO(b)
	api := server.login(b, "etl")
	post := func(path, body string) {
		status, reply := api.do(b, http.MethodPost, "lake/namespaces"+path, body)
		require.Equal(b, http.StatusOK, status, "%s", reply)
	}
	files := storage.Open(&model.CatalogSettings{Storage: &settings.Storage{
		Warehouse: s3.Location("plans"), Endpoint: s3.Endpoint, Region: s3.Region, PathStyleAccess: true,
		AccessKeyID: s3.AccessKey, SecretAccessKey: settings.Secret(s3.SecretKey),
	}})
	post("", `{"namespace":["db"]}`)
	create := func(name string, filesEach int) {
		post("/db/tables", scantest.Create(name))
		table := scantest.Table{
			Location: api.load(b, "lake", "db."+name).Metadata.Location,
			Put: func(location string, content []byte) {
				require.NoError(b, files.Create(b.Context(), location, content))
			},
		}
		post("/db/tables/"+name, table.Append(b, 1000, filesEach))
	}
	create("t", 100)

	connection := server.connect(b, "pyiceberg", "lake", "etl").Properties
	// plan returns the milliseconds that a plan took.
	plan := func(client *testenv.Dialog, table, mode, column string, value, wantFiles int) float64 {
		rows, err := client.Ask(toJSON(b, []any{merged(connection, properties{"scan-planning-mode": mode}), "time", table, mode, column, value}))
		require.NoError(b, err)
		count, nanoseconds, _ := strings.Cut(rows[0], " ")
		require.Equal(b, strconv.Itoa(wantFiles), count)
		took, _ := strconv.ParseFloat(nanoseconds, 64)
		return took / 1e6
	}
	race := func(name string, rounds int, one func(mode string, round int) float64) {
		took := map[string][]float64{}
		for round := range rounds {
			for _, mode := range []string{"client", "server"} {
				took[mode] = append(took[mode], one(mode, round))
			}
		}
		median := func(mode string) float64 { return slices.Sorted(slices.Values(took[mode]))[rounds/2] }
		b.Logf("%-42s own %8.1f ms, broker's %7.1f ms, ratio %6.1f", name, median("client"), median("server"), median("client")/median("server"))
	}

	command := testenv.Java(b, "java/PlanScans.java")
	command.Args = slices.DeleteFunc(command.Args, func(arg string) bool { return strings.HasPrefix(arg, "-XX:TieredStopAtLevel") }) // Java at its best
	java := command.Dialog(b)
	warm := func(name string, client *testenv.Dialog) {
		race(name+", warm, one file by its bounds", 3, func(mode string, round int) float64 { return plan(client, "db.t", mode, "id", 100_003*round, 1) })
		race(name+", warm, one partition", 31, func(mode string, round int) float64 { return plan(client, "db.t", mode, "batch", 7*round, 100) })
	}
	warm("Java", java)
	race("Java, cold, one file by its bounds", 3, func(mode string, round int) float64 {
		if mode == "server" {
			server.Restart(b)
		}
		return plan(java, "db.t", mode, "id", 100_003*round, 1)
	})
	warm("PyIceberg", sharedPyIceberg(b))

	create("million", 1000)
	server.Restart(b)
	took := plan(java, "db.million", "server", "count", 30, 1_000_000)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Pid()))
	require.NoError(b, err)
	b.Logf("A million files: %.0f ms, with a peak of %s in the broker, whose cache is 256 MiB", took, regexp.MustCompile(`VmHWM:\s*(.*)`).FindSubmatch(status)[1])
}
