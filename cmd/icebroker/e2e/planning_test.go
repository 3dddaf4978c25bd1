//go:build integration

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/internal/testenv"
)

var sharedJavaPlanner = testenv.Shared(func(t testenv.T) *testenv.Dialog { return testenv.Java(t, "java/PlanScans.java").Dialog(t) })

// mixedRows has nulls, NaN, negative numbers, times on both sides of 1970, and text beyond the basic plane.
const mixedRows = `SELECT id, element_at(array('eu', 'us', NULL), int(id %% 3) + 1), int(id * 7 %% 40 - 20),
	element_at(array('anvil', 'an', 'bolt', decode(X'61F09F9880', 'UTF-8'), NULL, decode(X'F09F988061', 'UTF-8')), int(id DIV 3 %% 6) + 1),
	date_add(DATE '1969-11-01', int(id * 2)), timestamp_seconds((id - 40) * 86400 * 2 + id %% 2), TIMESTAMP_NTZ '1969-12-31 20:00:00' + make_dt_interval(0, int(id DIV 10)),
	CAST((id - 30) / 4.0 AS decimal(9, 2)), IF(id %% 7 = 0, float('NaN'), float(id / 10 - 3.05)), id %% 20 < 10, unhex(hex(id * 3)),
	IF(id %% 5 = 0, NULL, named_struct('depth', int(id %% 11))) FROM range(%d, %d, 1, 1)`

func TestIntegrationPlansEqualJavas(t *testing.T) {
	sql := spark(t, "native", "etl", "differential")
	sql.run("CREATE NAMESPACE " + sql.scope)
	settings := sharedBroker(t).connect(t, "pyiceberg", "native", "etl").Properties
	java := func(t *testing.T, call ...any) []string {
		rows, err := sharedJavaPlanner(t).Ask(toJSON(t, append([]any{settings}, call...)))
		require.NoError(t, err)
		return rows
	}
	for _, test := range []struct {
		version        int
		specs, deletes string
	}{
		{1, "region month(at); truncate(2,item) year(day) flag", ""},
		{2, "bucket(3,id) truncate(20,count); month(day) hour(local)", "EQUALITY_DELETES POSITION_DELETES"},
		{3, "region truncate(500,amount); bucket(3,item) day(local)", "EQUALITY_DELETES POSITION_DELETES VECTOR"},
	} {
		t.Run(fmt.Sprint("v", test.version), func(t *testing.T) {
			sql, name := console{t, sql.engine, sql.scope}, fmt.Sprint("v", test.version)
			writeHistory(sql, "$."+name, test.version, test.specs, func() { java(t, "delete-keys", "differential."+name, test.version) })
			const scans = 150
			rows := java(t, "compare", "differential."+name, test.version, scans)
			selective, _ := strconv.Atoi(rows[0])
			require.Greater(t, selective, scans/5, "too few filters chose some files and not others")
			require.Equal(t, test.deletes, rows[1])

			api := sharedBroker(t).login(t, "etl")
			for _, row := range rows[2:] {
				fields := strings.Fields(row)
				status, reply := api.do(t, http.MethodPost, tablePath("native", "differential."+name)+"/plan", fmt.Sprintf(`{"start-snapshot-id":%s,"end-snapshot-id":%s}`, fields[0], fields[1]))
				require.Equal(t, http.StatusOK, status, "%s", reply)
				require.ElementsMatch(t, fields[2:], gjson.GetBytes(reply, "file-scan-tasks.#.data-file.file-path").Value())
			}
		})
	}
}

// writeHistory starts a table unpartitioned, and takes it through each spec. One of version 3 starts at version 2, so
// that it has position delete files beside its vectors.
func writeHistory(sql console, table string, version int, specs string, deleteKeys func()) {
	alter := func(change string) { sql.run("ALTER TABLE " + table + " " + change) }
	insert := func(from, to int) { sql.run("INSERT INTO " + table + " " + fmt.Sprintf(mixedRows, from, to)) }
	mode := map[bool]string{true: "copy-on-write", false: "merge-on-read"}[version == 1]
	sql.run(fmt.Sprintf(`CREATE TABLE %s (id bigint NOT NULL, region string, count int, item string, day date, at timestamp, local timestamp_ntz,
		amount decimal(9, 2), weight float, flag boolean, bytes binary, box struct<depth: int>) USING iceberg TBLPROPERTIES ('format-version' = '%d',
		'write.delete.mode' = '%s', 'write.update.mode' = '%[3]s', 'write.delete.granularity' = 'partition', 'commit.manifest.min-count-to-merge' = '3')`, table, min(version, 2), mode))
	insert(0, 10)
	var previous []string
	for i, spec := range strings.Split(specs, ";") {
		for _, field := range previous {
			alter("DROP PARTITION FIELD " + field)
		}
		previous = strings.Fields(spec)
		for _, field := range previous {
			alter("ADD PARTITION FIELD " + field)
		}
		insert(10+i*35, 45+i*35)
		if i == 0 {
			sql.run("DELETE FROM " + table + " WHERE id % 9 = 2")
			alter(fmt.Sprintf("SET TBLPROPERTIES ('format-version' = '%d')", version))
		}
	}
	alter("ALTER COLUMN count TYPE bigint")
	alter("ALTER COLUMN weight TYPE double")
	alter("RENAME COLUMN bytes TO code")
	sql.run("UPDATE " + table + " SET count = count + 1 WHERE id % 13 = 3")
	if version > 1 {
		deleteKeys()
	}
	insert(80, 90)
}

// Java truncates text by characters, but measures a prefix in UTF-16 units. So it looks for a prefix of one emoji only
// in the partition of that emoji alone.
func TestIntegrationAPlanKeepsRowsThatJavaLoses(t *testing.T) {
	local, remote := spark(t, "native", "etl", "prefixes"), sharedBroker(t).plannedSpark(t, "native", "prefixes")
	local.run("CREATE NAMESPACE " + local.scope)
	local.run("CREATE TABLE $.t USING iceberg PARTITIONED BY (truncate(2, item)) AS SELECT 1 id, decode(X'F09F988061', 'UTF-8') item")
	const hasPrefix = "startswith(item, decode(X'F09F9880', 'UTF-8'))"
	local.expect("SELECT "+hasPrefix+" FROM $.t", "true")
	local.expect("SELECT id FROM $.t WHERE " + hasPrefix)
	remote.expect("SELECT id FROM $.t WHERE "+hasPrefix, "1")
}

// plannedSpark gives Spark the catalog <catalog>_planned, whose scans the broker plans.
func (b broker) plannedSpark(t *testing.T, catalog, namespace string) console {
	return b.sparkNamed(t, catalog+"_planned", catalog, "etl", namespace, "--server-planning")
}

func (b broker) plannedPyIceberg(t *testing.T, catalog string) pyiceberg {
	return pyiceberg{t, b.connect(t, "pyiceberg", catalog, "etl", "--server-planning").Properties}
}

// selectsAs wants the rows that another client selects, and their count. When it plans for itself, PyIceberg counts rows
// of a null partition that it does not return.
func (p pyiceberg) selectsAs(other pyiceberg, table, filter string) {
	p.t.Helper()
	rows := other.call("select", table, filter)[1:]
	require.NotEmpty(p.t, rows, filter)
	require.Equal(p.t, append([]string{strconv.Itoa(len(rows))}, rows...), p.call("select", table, filter), filter)
}

func brokerOf(t *testing.T, catalog string) broker {
	switch {
	case pointerCatalogs[catalog] != nil:
		return pointerBroker(t, catalog)
	case catalog == "hadoop":
		return startBroker(t, `
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
catalogs:
  hadoop:
    connection: {type: hadoop}
    storage: {warehouse: "file://`+t.TempDir()+`"}
    roles: {writers: {members: [engineers], grants: [{privileges: [CATALOG_MANAGE_CONTENT]}]}}
`)
	}
	return sharedBroker(t)
}

// The reference server behind the catalog rest plans scans itself. TestIntegrationPlainTablesInEveryEngine has plain tables.
func TestIntegrationEnginesReadTheSameRowsWithServerPlanning(t *testing.T) {
	onEach(t, append([]string{"glue", "postgres", "hadoop"}, backends...), func(t *testing.T, catalog string) {
		b := brokerOf(t, catalog)
		local, remote := b.spark(t, catalog, "etl", "planned"), b.plannedSpark(t, catalog, "planned")
		local.run("CREATE NAMESPACE " + local.scope)
		local.run(`CREATE TABLE $.t USING iceberg PARTITIONED BY (region, month(day)) TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read')
			AS SELECT id, element_at(array('eu', 'us', NULL), int(id % 3) + 1) region, date_add(DATE '2026-01-20', int(id)) day,
			CAST(id / 4 AS decimal(9, 2)) amount, timestamp_seconds(id * 3600) at FROM range(0, 24, 1, 1)`)
		first := local.run("SELECT snapshot_id FROM $.t.snapshots")[0]
		local.run("DELETE FROM $.t WHERE id IN (3, 16)")
		if catalog == "native" {
			health := b.Client(t, "etl", secretOf("etl"), "show", "native.planned.t", "--files").Run(t)
			require.Regexp(t, `all +6 .* 6 +2 .*\n +region=eu/day_month=2026-01 +1 .* 1 +1 .* 2\n`, health)
		}

		pyLocal, pyRemote := b.pyiceberg(t, catalog, "etl"), b.plannedPyIceberg(t, catalog)
		filters := []string{"true", "region = 'eu'", "region IS NULL", "region != 'eu' AND day >= '2026-02-01'", "amount > 2.25 OR id IN (1, 3)", "at < '1970-01-01T05:00:00+00:00'"}
		before := plansAudited(b)
		awaitPlans := func(count int) {
			require.Eventually(t, func() bool { return plansAudited(b) >= before+count }, time.Minute, 50*time.Millisecond, "the engine planned for itself")
			before = plansAudited(b)
		}
		for _, filter := range filters {
			rows := local.run("SELECT * FROM $.t WHERE " + filter)
			require.NotEmpty(t, rows)
			remote.expect("SELECT * FROM $.t WHERE "+filter, rows...)
		}
		remote.expect("SELECT count(*), sum(id) FROM $.t VERSION AS OF "+first, "24 276")
		// A new deletion vector must take in the one that the plan names.
		remote.run("DELETE FROM $.t WHERE id = 6")
		local.run("REFRESH TABLE $.t")
		local.expect("SELECT id FROM $.t WHERE region = 'eu' AND id < 10", "0", "9")
		awaitPlans(len(filters) + 2)

		// PyIceberg cannot parse the null partitions in an upstream's own plan.
		if catalog == "rest" {
			filters = []string{"region = 'eu'", "region = 'us' AND id > 9"}
		}
		for _, filter := range filters {
			pyRemote.selectsAs(pyLocal, "planned.t", filter)
		}
		awaitPlans(2 * len(filters))
	})
}

// plansAudited counts the plans that the broker has made or forwarded.
func plansAudited(b broker) int {
	log, _ := os.ReadFile(filepath.Join(filepath.Dir(b.Config), "data", "audit.log"))
	return bytes.Count(log, []byte(`"PLAN_SCAN"`))
}
