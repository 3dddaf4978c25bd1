package suite

import (
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/testenv"
)

// inventory times passes over a real metastore whose tables the broker has never met.
func (b *bench) inventory() {
	const databases = 50
	seed := testenv.Seed{Warehouse: "file://" + testenv.TempDir(b), Databases: databases, TablesEach: b.scaled(1000)}
	seed.WriteFiles(b)
	upstream, tables := testenv.MetastoreSetup{SQL: seed.SQL()}.Start(b), databases*seed.TablesEach
	server := b.startBroker(fmt.Sprintf("catalogs:\n  lake: {connection: {type: hive, uri: %q, timeout: 2m}, storage: {warehouse: %q}}\n", upstream.URI, seed.Warehouse))
	own := server.api("/api/icebroker/v1")
	page := func(token string) gjson.Result {
		return gjson.ParseBytes(b.do(own.request("GET /catalogs/lake/table-report?page="+token, "")).Body)
	}
	// A report's pages are empty until its pass has ended, so each figure includes one page of two seconds at most.
	pass := func(work string, target measure.Target) (first gjson.Result) {
		started, cpu := time.Now(), server.cpuSeconds()
		for first = page(""); first.Get("tables").Int() == 0 && first.Get("next").Exists(); {
			first = page(first.Get("next").Str)
		}
		b.gauge(work+" over "+count(tables)+" Hive tables", time.Since(started).Seconds(), "s", target)
		b.gauge("The broker's processor time for it", server.cpuSeconds()-cpu, "s", noTarget)
		return first
	}
	pass("First pass", measure.AtMost(600))
	b.gauge("Peak memory meanwhile", server.megabytes("VmHWM"), "MB", measure.AtMost(200))

	last := pass("Pass with no change", noTarget)
	started, reported := time.Now(), 0
	for ; ; last = page(last.Get("next").Str) {
		if reported += int(last.Get("tables").Int()); last.Get("findings.#").Int() > 0 {
			b.Fatalf("a sound table is reported: %s", last.Get("findings.0").Raw)
		}
		if !last.Get("next").Exists() {
			break
		}
	}
	if reported != tables {
		b.Fatalf("the report covers %d tables instead of %d", reported, tables)
	}
	b.gauge("The rest of the report", time.Since(started).Seconds(), "s", noTarget)
	b.gauge("Peak memory by then", server.megabytes("VmHWM"), "MB", measure.AtMost(200))
}
