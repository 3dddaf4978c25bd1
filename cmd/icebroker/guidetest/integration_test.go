//go:build integration

package guidetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestIntegrationGuides(t *testing.T) {
	// Guides mostly wait for servers to start, so all run at once, which t.Parallel allows only on many cores.
	var running sync.WaitGroup
	for _, page := range guides(t) {
		running.Go(func() {
			t.Run(strings.TrimSuffix(filepath.Base(page), ".md"), func(t *testing.T) { follow(t, page) })
		})
	}
	running.Wait()
}

// withRealAddresses replaces a page's example addresses, and starts only the servers that the page names.
func withRealAddresses(t *testing.T, page, broker string) string {
	freeAddress := func() string { return testenv.Loopback(testenv.FreePort(t)) }
	var replacements []string
	for example, real := range map[string]func() string{
		"127.0.0.1:8181":                    func() string { return broker },
		"0.0.0.0:8181":                      func() string { return broker },
		"127.0.0.1:8182":                    freeAddress,
		"127.0.0.1:9090":                    freeAddress,
		"http://minio:9000":                 func() string { return testenv.SharedMinIO(t).Endpoint },
		"thrift://hms:9083":                 func() string { return metastoreWithTables(t) },
		"thrift://legacy:9083":              func() string { return metastoreWithHistory(t) },
		"thrift://old-hms:9083":             func() string { return metastoreToRetire(t) },
		"http://partner:8181":               func() string { return restCatalogWithTables(t) },
		"http://polaris:8181":               func() string { return polarisWithTables(t) },
		"postgres://icebroker@db/icebroker": func() string { return testenv.SharedPostgres(t).NewDatabase(t) },
		"redis://cache:6379":                func() string { return testenv.StartRedis(t).URL },
	} {
		if strings.Contains(page, example) {
			replacements = append(replacements, example, real())
		}
	}
	return strings.NewReplacer(replacements...).Replace(page)
}

var metastoreWithTables = testenv.Shared(func(t testenv.T) string {
	uri := testenv.SharedMetastore(t).URI
	createTables(t, "hive", uri, "sales.orders", "sales.returns", "hr.people")
	return uri
})

// metastoreWithHistory has one table outside the warehouse, and one that writes into its database's directory.
func metastoreWithHistory(t testenv.T) string {
	uri, minio := testenv.StartMetastore(t).URI, testenv.SharedMinIO(t)
	callPyIceberg(t, "hive", uri, [][]any{
		{"create_namespace", "sales", map[string]string{"location": minio.Location("legacy/sales.db")}},
		{"create_namespace", "web", map[string]string{"location": minio.Location("legacy/web.db")}},
		{"create", "sales.orders"},
		{"create_at", "sales.archive", minio.Location("attic/archive")},
		{"create", "web.clicks", map[string]string{"write.data.path": minio.Location("legacy/web.db")}},
		{"append", "sales.archive", []any{1, "tea"}},
		{"append", "web.clicks", []any{1, "tea"}},
	})
	return uri
}

// metastoreToRetire is one of its own, because other guides count what the shared one holds.
func metastoreToRetire(t *testing.T) string {
	uri := testenv.StartMetastore(t).URI
	createTables(t, "hive", uri, "billing.invoices", "billing.refunds")
	return uri
}

var restCatalogWithTables = testenv.Shared(func(t testenv.T) string {
	uri := testenv.StartRESTCatalogOn(t, testenv.SharedMinIO(t).S3, "rest").URI
	createTables(t, "rest", uri, "shipping.parcels")
	return uri
})

// createTables has PyIceberg write tables of two rows straight to an upstream, as they would be before a broker came.
func createTables(t testenv.T, catalogType, uri string, tables ...string) {
	minio := testenv.SharedMinIO(t)
	var calls [][]any
	call := func(arguments ...any) { calls = append(calls, arguments) }
	created := map[string]bool{}
	for _, table := range tables {
		if namespace, _, _ := strings.Cut(table, "."); !created[namespace] {
			created[namespace] = true
			call("create_namespace", namespace, map[string]string{"location": minio.Location(catalogType + "/" + namespace + ".db")})
		}
		call("create", table)
		call("append", table, []any{1, "tea"}, []any{2, "milk"})
	}
	callPyIceberg(t, catalogType, uri, calls)
}

func callPyIceberg(t testenv.T, catalogType, uri string, calls [][]any) {
	callPyIcebergWith(t, map[string]string{"type": catalogType, "uri": uri}, calls)
}

func callPyIcebergWith(t testenv.T, properties map[string]string, calls [][]any) {
	maps.Copy(properties, testenv.SharedMinIO(t).Properties())
	python := testenv.Python(t, "python/pyiceberg_calls.py")
	for _, arguments := range calls {
		line, _ := json.Marshal(append([]any{properties}, arguments...))
		python.Stdin += string(line) + "\n"
	}
	if answers := python.Run(t); strings.Contains(answers, "error") {
		t.Fatalf("creating tables in %s:\n%s", properties["uri"], answers)
	}
}

// prelude stops the shell at the first failure, and its servers with it. A reader would see a server start before
// typing on, which await_server stands for.
const prelude = `set -eo pipefail
trap 'status=$?; echo $status >"$RESULTS/$STEP.exit"; kill $(jobs -p) 2>/dev/null || true; wait' EXIT
await_server() {
  until grep -qs '"msg":"serving"' "$1"; do
    kill -0 $! || { cat "$1"; return 1; }
    sleep 0.05
  done
}
`

// follow runs a guide's steps in one shell, in an empty folder, and compares each result with the guide.
func follow(t *testing.T, page string) {
	written, err := os.ReadFile(page)
	require.NoError(t, err)
	address := testenv.Loopback(testenv.FreePort(t))
	steps, err := parse(withRealAddresses(t, string(written), address))
	require.NoError(t, err)

	dir, results, minio := testenv.TempDir(t), testenv.TempDir(t), testenv.SharedMinIO(t)
	path := []string{
		filepath.Dir(testenv.BrokerBinary(t)), testenv.Installed(t, "python", "env", "bin"),
		testenv.Installed(t, "polaris", "env", "bin"), os.Getenv("PATH"),
	}
	_, log, err := testenv.Command{
		Name: page, Dir: dir,
		Args: []string{"timeout", "3m", "bash", testenv.WriteFile(t, results, "guide.sh", script(t, steps, address, results))},
		Env: []string{
			"PATH=" + strings.Join(path, ":"), "HOME=" + dir, "RESULTS=" + results, "ICEBROKER_URL=http://" + address,
			"S3_KEY=" + minio.AccessKey, "S3_SECRET=" + minio.SecretKey, "UPSTREAM_CLIENT_SECRET=" + testenv.RootSecret,
		},
	}.Try(t)
	for i, step := range steps {
		output, _ := os.ReadFile(filepath.Join(results, fmt.Sprint(i, ".out")))
		exitCode, _ := os.ReadFile(filepath.Join(results, fmt.Sprint(i, ".exit")))
		report := fmt.Sprintf("%s:%d\n%s\nprinted:\n%s", page, step.line, step.text, output)
		require.Equal(t, strconv.Itoa(step.exitCode), strings.TrimSpace(string(exitCode)), "the exit code at %s%s", report, log)
		if step.output != nil {
			assert.True(t, step.output.Match(output), "%sbut the guide shows:\n%s", report, step.shown)
		}
	}
	require.NoError(t, err, log)
}

// script returns a bash script that leaves the output and the exit code of step N in the files N.out and N.exit.
func script(t *testing.T, steps []step, address, results string) string {
	text, files, servers := prelude, map[string]string{}, 0
	listenFile := testenv.WriteFile(t, results, "listen.yaml", "server: {listen: '"+address+"'}\n")
	for i, step := range steps {
		commands := serve.ReplaceAllStringFunc(step.text, func(command string) string {
			servers++
			return fmt.Sprintf(`%s %s >"$RESULTS/server%d" 2>&1 & await_server "$RESULTS/server%[3]d"`,
				strings.TrimSuffix(command, " &"), listenFlag(command, files, address, listenFile), servers)
		})
		if step.file != "" {
			files[step.file] = step.text
			commands = fmt.Sprintf("cp %q %s", testenv.WriteFile(t, results, fmt.Sprint(i, ".file"), step.text), step.file)
		}
		onFailure := "" // set -e ends the shell
		if step.exitCode != 0 {
			onFailure = "|| status=$?"
		}
		text += fmt.Sprintf("STEP=%d status=0\n{\n%s\n} >\"$RESULTS/$STEP.out\" 2>&1 </dev/null %s\n", i, commands, onFailure)
		text += "echo $((status ? status : $?)) >\"$RESULTS/$STEP.exit\"\n"
	}
	return text + "STEP=end\n"
}

// listenFlag keeps a server off the default port, which may be someone else's.
func listenFlag(command string, files map[string]string, address, listenFile string) string {
	if !strings.Contains(command, "--config") {
		return "--listen " + address
	}
	for _, word := range strings.Fields(command) {
		if strings.Contains(files[word], " listen:") {
			return ""
		}
	}
	return "--config " + listenFile
}
