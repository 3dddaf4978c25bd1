package suite

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"icebroker/cmd/icebench/measure"
)

// baseline has the broker take turns with another build of itself, on a catalog that vends. It also compares their processor
// time, which other work on the machine disturbs less than it does a rate.
func (b *bench) baseline() {
	if b.Baseline == "" {
		b.Fatalf("it needs -baseline")
	}
	// The table lies where addSnapshot puts its manifest lists, as an engine's does.
	s3, earlier := b.minio().S3, *b
	config, location := "catalogs:\n  lake:\n    storage: "+storageOn(s3, "sales", "sts")+"\n", s3.Location("sales/orders")
	program, err := filepath.Abs(b.Baseline)
	b.must(err)
	earlier.Broker = program
	servers := []*broker{b.startBroker(config), earlier.startBroker(config)}
	lakes := []catalog{servers[0].catalog("lake"), servers[1].catalog("lake").named("baseline")}
	const tables, path = "/namespaces/db/tables", "/namespaces/db/tables/orders"
	for _, lake := range lakes {
		b.do(lake.request("POST /namespaces", `{"namespace":["db"]}`))
		b.do(lake.request("POST "+tables, strings.Replace(createBody("orders", small.columns), "{", fmt.Sprintf(`{"location":%q,`, location), 1)))
		history, _ := head{location: location}.appendBody(0, small.snapshots, false)
		b.do(lake.request("POST "+path, history))
	}
	compare := func(work string, clients int, contender func(catalog) measure.Contender) {
		contenders, operations := each(lakes, contender), make([]atomic.Int64, len(lakes))
		for i, counted := range contenders {
			contenders[i].Operation = func(client *measure.Client) error { operations[i].Add(1); return counted.Operation(client) }
		}
		before := each(servers, (*broker).cpuSeconds)
		all := b.compare(clients, contenders...)
		cost := func(i int) float64 { return (servers[i].cpuSeconds() - before[i]) / float64(operations[i].Load()) }
		b.report(measure.Faster(work, all[0], all[1], measure.AtLeast(0.9)))
		b.gauge("Its processor time", cost(0)/cost(1), fmt.Sprintf("times the baseline's %.0f µs", cost(1)*1e6), measure.AtMost(1.1))
	}
	compare("Load, 8 KB, 32 clients", manyClients, func(c catalog) measure.Contender { return b.reader(c, path) })
	compare("Load with vended credentials, 8 KB, 32 clients", manyClients, func(c catalog) measure.Contender {
		return b.reader(c.with("X-Iceberg-Access-Delegation: vended-credentials"), path)
	})
	compare("Commit, 10 snapshots, one writer", 1, func(c catalog) measure.Contender { return writer(c, 1, path) })
	var made atomic.Int64
	for _, create := range []struct{ work, header string }{
		{"Create table", "Accept: application/json"}, {"Create table with vended credentials", "X-Iceberg-Access-Delegation: vended-credentials"},
	} {
		compare(create.work, 1, func(c catalog) measure.Contender {
			return c.contender(func(client *measure.Client) error {
				return timed(client, c.request("POST "+tables, createBody(fmt.Sprint("t", made.Add(1)), small.columns), create.header), `"metadata-location"`)
			})
		})
	}
}
