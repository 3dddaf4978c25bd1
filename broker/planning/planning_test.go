package planning_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/broker/history"
	"icebroker/internal/scan/scantest"
	"icebroker/policy"
)

const lake = `
principals:
  ana: {secret: $SECRET, roles: [readers]}
  bob: {secret: $SECRET, roles: [readers]}
  guest: {secret: $SECRET, roles: [guests]}
catalogs:
  lake:
    storage: {warehouse: "file://$DIR/lake"}
    roles:
      readers: {members: [readers], grants: [{privileges: [TABLE_READ_DATA]}]}
      guests: {members: [guests], grants: [{privileges: [TABLE_READ_PROPERTIES]}]}
  all: {mounts: {sales: {catalog: lake, namespace: [db]}}, scan-planning: server}
`

const (
	tables       = "lake/namespaces/db/tables"
	planEndpoint = "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan"
)

type table struct {
	scantest.Table
	root *brokertest.Client
	path string
}

func localPath(location string) string { return strings.TrimPrefix(location, "file://") }

func startLake(t *testing.T) *brokertest.Broker {
	b := brokertest.Start(t, lake)
	b.Root.CreateNamespace("lake", "db")
	return b
}

func create(b *brokertest.Broker, name string) *table {
	t := &table{root: b.Root, path: tables + "/" + name}
	t.Location = b.Root.Post(tables, scantest.Create(name)).Want(http.StatusOK).Get("metadata.location").Str
	t.Put = func(location string, content []byte) {
		require.NoError(b.Root.T, os.MkdirAll(filepath.Dir(localPath(location)), 0o700))
		require.NoError(b.Root.T, os.WriteFile(localPath(location), content, 0o600))
	}
	return t
}

func (t *table) append(manifests, filesEach int) *table {
	t.root.Post(t.path, t.Append(t.root.T, manifests, filesEach)).Want(http.StatusOK)
	return t
}

func files(reply *brokertest.Reply) []string {
	return reply.Want(http.StatusOK).Strings("file-scan-tasks.#.data-file.file-path")
}

// wordy matches every file. Each task repeats it, so a page ends after a few.
var wordy = `{"filter":{"type":"not-eq","term":"item","value":"` + strings.Repeat("x", 500_000) + `"}}`

func nextTask(reply *brokertest.Reply) map[string]string {
	return map[string]string{"plan-task": reply.Get("plan-tasks.0").Str}
}

func TestASmallPlanIsCompleteAtOnce(t *testing.T) {
	b := startLake(t)
	orders, ana := create(b, "orders"), b.As("ana")
	require.Empty(t, files(ana.Post(orders.path+"/plan", nil)))
	orders.append(3, 4)

	reply := ana.Post("all/namespaces/sales/tables/orders/plan", `{"filter":{"type":"eq","term":"ID","value":57},"case-sensitive":false,"stats-fields":["id"]}`)
	require.Len(t, files(reply), 1)
	require.JSONEq(t, `[{"data-file":{"content":"data","file-path":"`+files(reply)[0]+`","file-format":"parquet","spec-id":0,"partition":[1],
		"file-size-in-bytes":4096,"record-count":10,"split-offsets":[4],"column-sizes":{"keys":[1],"values":[905]},"value-counts":{"keys":[1],"values":[10]},
		"null-value-counts":{"keys":[1],"values":[0]},"lower-bounds":{"keys":[1],"values":["3200000000000000"]},"upper-bounds":{"keys":[1],"values":["3B00000000000000"]}},
		"residual-filter":{"type":"eq","term":"ID","value":57}}]`, reply.Get("file-scan-tasks").Raw)
	require.False(t, reply.Get("plan-tasks").Exists())
	ana.Delete(orders.path + "/plan/" + reply.Get("plan-id").Str).Want(http.StatusNoContent)

	b.As("guest").Post(orders.path+"/plan", "{}").Want(http.StatusForbidden)
	for request, message := range map[string]string{
		`{"filter":{"type":"eq","term":"ID","value":57}}`: "Cannot find field 'ID'",
		`{"select":["nothing"]}`:                          "Cannot find field 'nothing'",
		`{"snapshot-id":9}`:                               "Cannot find snapshot",
		`{"start-snapshot-id":1}`:                         "needs both",
		`{"start-snapshot-id":5,"end-snapshot-id":1}`:     "not a parent ancestor",
	} {
		ana.Post(orders.path+"/plan", request).Want(http.StatusBadRequest, message)
	}
	ana.Post(orders.path+"/plan", `{"select":["`+strings.Repeat("x", 1<<20)+`"]}`).Want(http.StatusRequestEntityTooLarge)
}

func TestPagesHoldEachFileOfTheirSnapshotOnce(t *testing.T) {
	b := startLake(t)
	orders, ana := create(b, "orders").append(4, 5), b.As("ana")
	want := files(ana.Post(orders.path+"/plan", "{}"))
	reply := ana.Post(orders.path+"/plan", wordy)
	got, pages := files(reply), 1
	for ; reply.Get("plan-tasks").Exists(); pages++ {
		// A server that has just started knows no more of the plan than another replica does.
		orders.append(1, 1)
		b.Restart()
		reply = ana.Post(orders.path+"/tasks", nextTask(reply))
		got = append(got, files(reply)...)
	}
	require.Len(t, want, 20)
	require.Equal(t, want, got)
	require.Equal(t, 3, pages)
}

func TestATaskServesOnlyItsCallerAndTableUntilItIsCancelled(t *testing.T) {
	b := startLake(t)
	orders, other, ana, bob := create(b, "orders").append(1, 10), create(b, "other"), b.As("ana"), b.As("bob")
	reply := ana.Post(orders.path+"/plan", wordy)
	plan, task := orders.path+"/plan/"+reply.Get("plan-id").Str, nextTask(reply)

	bob.Post(orders.path+"/tasks", task).Want(http.StatusNotFound, "NoSuchPlanTaskException")
	ana.Post(other.path+"/tasks", task).Want(http.StatusNotFound, "NoSuchPlanTaskException")
	bob.Delete(plan).Want(http.StatusNotFound, "NoSuchPlanIdException")
	require.Len(t, files(ana.Post(orders.path+"/tasks", task)), 1)

	ana.Delete(plan).Want(http.StatusNoContent)
	b.Restart()
	ana.Post(orders.path+"/tasks", task).Want(http.StatusNotFound, "cancelled")
	ana.Get(plan).Want(http.StatusOK, "cancelled")

	task = nextTask(ana.Post(orders.path+"/plan", wordy))
	b.Root.Delete(orders.path).Want(http.StatusNoContent)
	create(b, "orders").append(1, 10)
	ana.Post(orders.path+"/tasks", task).Want(http.StatusNotFound, "replaced")
}

func TestOnlyNewManifestsAreReadAndADamagedOneFailsThePlan(t *testing.T) {
	b := startLake(t)
	orders := create(b, "orders").append(2, 3)
	require.Len(t, files(b.Root.Post(orders.path+"/plan", "{}")), 6)
	first := localPath(orders.ManifestLocation(0))
	require.NoError(t, os.Remove(first))
	require.Len(t, files(b.Root.Post(orders.append(1, 3).path+"/plan", "{}")), 9)
	require.Len(t, files(b.Root.Post(orders.path+"/plan", `{"start-snapshot-id":1,"end-snapshot-id":2}`)), 3)

	b.Restart()
	b.Root.Post(orders.path+"/plan", "{}").Want(http.StatusBadRequest, "does not exist")
	require.NoError(t, os.WriteFile(first, []byte("Obj"), 0o600))
	b.Root.Post(orders.path+"/plan", "{}").Want(http.StatusBadRequest, "has 3 bytes")
	require.Len(t, files(b.Root.Post(orders.path+"/plan", `{"filter":{"type":"gt","term":"batch","value":0}}`)), 6)
}

func TestAPlanReadsNoOtherTablesManifests(t *testing.T) {
	b := startLake(t)
	secret, mine := create(b, "secret"), create(b, "mine")
	commit := secret.Append(t, 1, 2)
	b.Root.Post(secret.path, commit).Want(http.StatusOK)
	require.Len(t, files(b.Root.Post(secret.path+"/plan", "{}")), 2)

	b.Root.Post(mine.path, commit).Want(http.StatusOK)
	b.Root.Post(mine.path+"/plan", "{}").Want(http.StatusForbidden, "snap-1.avro, which is outside its places")

	// The table's own list names the other's manifest.
	secret.Location = mine.Location
	b.Root.Post(mine.path, secret.Append(t, 0, 0)).Want(http.StatusOK)
	b.Root.Post(mine.path+"/plan", "{}").Want(http.StatusForbidden, "m0.avro, which is outside its places")
}

func TestATableThatMovedIsPlannedFromItsFormerPlace(t *testing.T) {
	b := startLake(t)
	orders := create(b, "orders").append(1, 2)
	orders.Location = "file://" + b.Dir + "/lake/moved"
	b.Root.Post(orders.path, fmt.Sprintf(`{"requirements":[],"updates":[{"action":"set-location","location":%q}]}`, orders.Location)).Want(http.StatusOK)
	require.Len(t, files(b.Root.Post(orders.append(1, 2).path+"/plan", "{}")), 4)
}

func TestAHadoopCatalogIsPlanned(t *testing.T) {
	b := brokertest.Start(t, `catalogs: {lake: {connection: {type: hadoop}, storage: {warehouse: "file://$DIR/lake"}}}`)
	b.Root.CreateNamespace("lake", "db")
	require.Len(t, files(b.Root.Post(create(b, "orders").append(2, 3).path+"/plan", `{"filter":{"type":"lt","term":"id","value":40}}`)), 4)
}

func TestClientsAreToldToPlanOnTheServerOnlyByTheSetting(t *testing.T) {
	b := startLake(t)
	for catalog, mode := range map[string]string{"lake": "", "all": "server"} {
		config := b.Root.Get("config?warehouse=" + catalog).Want(http.StatusOK)
		require.Contains(t, config.Strings("endpoints"), planEndpoint)
		require.Equal(t, mode, config.Get("defaults.scan-planning-mode").Str)
	}
}

// Java cancels every plan that it has read, and the answer to a change waits for the store.
func TestNoPlanningOperationIsAChangeInTheHistory(t *testing.T) {
	for _, op := range []*policy.Operation{policy.PlanScan, policy.FetchPlan, policy.FetchScanTasks, policy.CancelPlan, policy.DescribeFiles} {
		require.True(t, history.Reads(op.Name), op.Name)
	}
}

func TestHealthCountsFilesByPartition(t *testing.T) {
	b := startLake(t)
	create(b, "orders").append(1, 2).append(1, 3)
	const route = "/api/icebroker/v1/catalogs/lake/namespaces/db/tables/orders/files"
	b.As("guest").Get(route).Want(http.StatusForbidden)
	reply := b.As("ana").Get(route).Want(http.StatusOK)
	require.JSONEq(t, `{"data-files":5,"data-bytes":20480,"records":50,"small-files":5,"delete-files":0,"delete-bytes":0,"manifests":2}`, reply.Get("total").Raw)
	require.Equal(t, []string{"batch=1", "batch=0"}, reply.Strings("partitions.#.partition"))
	require.Equal(t, []string{"3", "2"}, reply.Strings("partitions.#.data-files"))
}
