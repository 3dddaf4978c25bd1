package suite

import (
	"fmt"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/testenv"
)

// moves times undrops, moves and forwards, between native catalogs and out of a real metastore.
func (b *bench) moves() {
	const databases = 10
	seed := testenv.Seed{Warehouse: "file://" + testenv.TempDir(b), Databases: databases, TablesEach: b.scaled(100)}
	storage := fmt.Sprintf("storage: {warehouse: %q}", seed.Warehouse)
	natives := b.startBroker(fmt.Sprintf("catalogs:\n  old: {%s}\n  lake: {%[1]s}\n", storage))
	b.undrops(natives)
	b.loadsThroughAForward(natives)
	b.commitsBesideMoves(natives, "a native catalog")
	tables := b.scaled(10_000)
	namespace := path.Base(path.Dir(path.Dir(b.newTables(natives.catalog("old"), tables, shape{columns: small.columns})[0])))
	b.gauge("Move "+count(tables)+" tables between native catalogs", b.move(natives, "old", "lake", tables, namespace).Seconds(), "s", measure.AtMost(300))
	natives.Kill()

	seed.WriteFiles(b)
	upstream := testenv.MetastoreSetup{SQL: seed.SQL()}.Start(b)
	hive := b.startBroker(fmt.Sprintf("catalogs:\n  old: {connection: {type: hive, uri: %q, timeout: 2m}, %s}\n  lake: {%[2]s}\n", upstream.URI, storage))
	tables = databases * seed.TablesEach
	b.gauge("Move "+count(tables)+" tables out of a metastore", b.move(hive, "old", "lake", tables).Seconds(), "s", noTarget)
	b.commitsBesideMoves(hive, "a metastore")
}

// move moves what has the same levels in two catalogs, which must be this many tables.
func (b *bench) move(server *broker, from, to string, tables int, levels ...string) time.Duration {
	own, rest := server.api("/api/icebroker/v1"), ""
	for _, level := range levels {
		rest += fmt.Sprintf(",%q", level)
	}
	started := time.Now()
	report := b.do(own.request("POST /moves", fmt.Sprintf(`{"source":[%q%s],"destination":[%q%[2]s]}`, from, rest, to))).Body
	for progress := own.request("GET /catalogs/"+from+"/moves/"+gjson.GetBytes(report, "id").Str, ""); !gjson.GetBytes(report, "done").Bool(); {
		time.Sleep(50 * time.Millisecond)
		report = b.do(progress).Body
	}
	if gjson.GetBytes(report, "moved").Int() != int64(tables) || gjson.GetBytes(report, "problems.#").Int() > 0 {
		b.Fatalf("a move of %d tables reports %.500s", tables, report)
	}
	return time.Since(started)
}

func levelsOf(table string) []string {
	return []string{path.Base(path.Dir(path.Dir(table))), path.Base(table)}
}

func (b *bench) undrops(server *broker) {
	old := server.catalog("old")
	table := b.newTable(old, shape{columns: small.columns})
	levels := levelsOf(table)
	undrop := server.api("/api/icebroker/v1").request("POST /catalogs/old/undrop", fmt.Sprintf(`{"namespace":[%q],"name":%q}`, levels[0], levels[1]))
	result := b.race(1, old.contender(func(client *measure.Client) error {
		for _, step := range []struct {
			name    string
			request measure.Request
		}{{"drop", old.request("DELETE "+table, "")}, {"undrop", undrop}} {
			start := time.Now()
			if _, err := client.Do(step.request); err != nil {
				return err
			}
			client.Record(step.name, start)
		}
		return nil
	}))[0]
	drop := result.Step("drop")
	drop.Name = "the drop"
	b.report(measure.Costlier("Undrop a native table", result.Step("undrop"), drop, noTarget))
}

func (b *bench) loadsThroughAForward(server *broker) {
	table := b.newTable(server.catalog("old"), small)
	b.move(server, "old", "lake", 1, levelsOf(table)...)
	field := b.compare(16, b.reader(server.catalog("old"), table), b.reader(server.catalog("lake").named("its new name"), table))
	b.report(measure.Faster("Load through a forward, 16 clients", field[0], field[1], measure.AtLeast(0.9)))
}

// commitsBesideMoves reports the longest commit of one writer, while its table moves out and back ten times.
func (b *bench) commitsBesideMoves(server *broker, source string) {
	old := server.catalog("old")
	table := b.newTable(old, small)
	var stop atomic.Bool
	var writing errgroup.Group
	var took []time.Duration
	writing.Go(func() error {
		var client measure.Client
		defer client.Close()
		for !stop.Load() {
			start := time.Now()
			body := fmt.Sprintf(`{"requirements":[],"updates":[{"action":"set-properties","updates":{"commit":"%d"}}]}`, len(took))
			if _, err := client.Do(old.request("POST "+table, body)); err != nil {
				return err
			}
			took = append(took, time.Since(start))
			time.Sleep(2 * time.Millisecond)
		}
		return nil
	})
	defer stop.Store(true)
	for range 10 {
		b.move(server, "old", "lake", 1, levelsOf(table)...)
		b.move(server, "lake", "old", 1, levelsOf(table)...)
	}
	stop.Store(true)
	b.must(writing.Wait())
	b.gauge("Longest commit while its table leaves and rejoins "+source+" ten times", slices.Max(took).Seconds()*1000, "ms", measure.AtMost(250))
}
