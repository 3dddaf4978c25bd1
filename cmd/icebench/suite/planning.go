package suite

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/scan/scantest"
)

// planning times the broker's share of a scan plan. `make bench-planning` times whole plans in real clients.
func (b *bench) planning() {
	const filesEach = 100
	s3, manifests := b.minio().S3, b.scaled(1000)
	server := b.startBroker(lakeOn(s3, "none"))
	lake := server.catalog("lake")
	tables := b.newNamespace(lake) + "/tables"
	location := gjson.GetBytes(b.do(lake.request("POST "+tables, scantest.Create("t"))).Body, "metadata.location").Str
	b.do(lake.request("POST "+tables+"/t", scantest.InBucket(b, s3, location).Append(b, manifests, filesEach)))

	planner := func(filter string, wantFiles int) measure.Contender {
		return lake.contender(func(client *measure.Client) error {
			start := time.Now()
			files, err := lake.plan(client, tables+"/t", filter)
			if err != nil {
				return err
			}
			if client.Record("", start); files != wantFiles {
				return fmt.Errorf("the plan for %s has %d files instead of %d", filter, files, wantFiles)
			}
			return nil
		})
	}
	among := " among " + count(manifests*filesEach)
	oneFile := planner(`{"type":"eq","term":"id","value":1003}`, 1)
	cold := b.firstOperations(server, oneFile)
	all := b.compare(1, oneFile, planner(`{"type":"eq","term":"batch","value":1}`, filesEach), planner("true", manifests*filesEach))
	b.report(
		measure.Faster("Plan, one file by its bounds"+among, all[0], cold, measure.AtLeast(10)),
		measure.Row{Work: "Plan, one partition of 100 files" + among, Ours: all[1]},
		measure.Row{Work: "Plan, every file" + among, Ours: all[2]},
	)

	path := b.newTable(lake, small)
	beside := b.reader(lake, path)
	beside.Around = func() func() { return b.keepBusy(16, oneFile) }
	loads := b.compare(1, beside, b.reader(lake.named("no plans"), path))
	// A median would hide the loads that wait for a core.
	b.report(measure.Row{
		Work: "Load while 16 clients of one principal plan", Ours: loads[0], Other: loads[1],
		Figure: loads[0].Rate / loads[1].Rate, Unit: "× rate", Target: measure.AtLeast(0.5),
	})
}

// keepBusy has clients repeat a contender's operation until stop is called.
func (b *bench) keepBusy(clients int, contender measure.Contender) (stop func()) {
	var stopped atomic.Bool
	var group errgroup.Group
	for range clients {
		group.Go(func() (err error) {
			var client measure.Client
			defer client.Close()
			for err == nil && !stopped.Load() {
				err = contender.Operation(&client)
			}
			return err
		})
	}
	return func() { stopped.Store(true); b.must(group.Wait()) }
}

// firstOperations times a contender's first operation after each of a few restarts.
func (b *bench) firstOperations(server *broker, contender measure.Contender) measure.Series {
	var latencies []time.Duration
	for range 3 {
		server.Restart(b)
		var client measure.Client
		start := time.Now()
		b.must(contender.Operation(&client))
		latencies = append(latencies, time.Since(start))
		client.Close()
	}
	return measure.NewSeries("with an empty cache", latencies)
}

// plan counts the files on every page of a plan.
func (c catalog) plan(client *measure.Client, table, filter string) (files int, _ error) {
	for request := c.request("POST "+table+"/plan", `{"filter":`+filter+`}`); ; {
		answer, err := client.Do(request)
		if err != nil {
			return 0, err
		}
		files += bytes.Count(answer.Body, []byte(`"data-file":`))
		next := gjson.GetBytes(answer.Body, "plan-tasks.0")
		if !next.Exists() {
			return files, nil
		}
		request = c.request("POST "+table+"/tasks", `{"plan-task":`+next.Raw+`}`)
	}
}
