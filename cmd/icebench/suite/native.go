package suite

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/testenv"
)

const (
	manyClients = 32
	manyWriters = 8
	// floorShare caps a target that is a multiple of a peer.
	floorShare = 0.75
)

func (b *bench) loads() {
	field := b.field()
	for _, load := range []struct {
		size    string
		shape   shape
		ofFloor float64
	}{{"8 KB", small, 0.75}, {"545 KB", large, 0.9}} {
		work := fmt.Sprintf("Load, %s, %d clients", load.size, manyClients)
		var contenders []measure.Contender
		for i, c := range field {
			path := b.newTable(c, load.shape)
			logSize(c, work, len(b.do(c.request("GET "+path, "")).Body))
			if contenders = append(contenders, b.reader(c, path)); i == 0 {
				contenders = append(contenders, b.floor(c, path))
			}
		}
		all := seriesOf(b.race(manyClients, contenders...), "")
		ours, floor, peer := all[0], all[1], fastest(all[2:])
		b.report(charted(measure.Faster(work, ours, floor, measure.AtLeast(load.ofFloor)), all))
		if peer.Count > 0 {
			b.report(againstPeers(work, append([]measure.Series{ours}, all[2:]...), measure.AtLeast(min(10, floorShare*floor.Rate/peer.Rate)))...)
		}
	}
}

func (b *bench) commits() {
	field := b.field()
	for _, commit := range []struct {
		work            string
		shape           shape
		writers, tables int
		ofPeer          float64
	}{
		{"Commit, 10 snapshots, one writer", small, 1, 1, 2},
		{"Commit, 1,000 snapshots, one writer", large, 1, 1, 5},
		{"Commit, 8 writers on one table", small, manyWriters, 1, 2},
		{"Commit, 8 writers on 8 tables", small, manyWriters, manyWriters, 2},
	} {
		all := b.raceWriters(field, commit.writers, commit.tables, commit.shape)
		rows := againstPeers(commit.work, all, measure.AtLeast(commit.ofPeer))
		rows[0].Field = all
		b.report(rows...)
	}
	if b.Broker != "" && b.givenField == nil {
		b.commitFloors(field[0])
	}
}

// commitFloors shows how much of a commit is the write of its file, which no catalog on S3 can avoid.
func (b *bench) commitFloors(lake catalog) {
	local := b.startBroker(localLake).catalog("lake")
	for _, s := range []shape{small, large} {
		path, work := b.newTable(lake, s), "Commit, "+count(s.snapshots)+" snapshots, one writer"
		b.compare(1, writer(lake, 1, path)) // fills the table's log of earlier files
		file := gjson.GetBytes(b.do(lake.request("GET "+path, "")).Body, "metadata").Raw
		put := measure.Contender{Name: "a bare PUT of its file", Operation: func(client *measure.Client) error {
			url := fmt.Sprintf("%s/%s/bare/%d-%d", b.bucket().Endpoint, b.bucket().Bucket, s.snapshots, client.Turn)
			return timed(client, measure.NewRequest(http.MethodPut, url, file), "")
		}}
		all := b.compare(1, writer(lake, 1, path), put, writer(local, 1, b.newTable(local, s)))
		b.report(measure.Costlier(work, all[0], all[1], noTarget), measure.Row{Work: work + ", on local files", Ours: all[2]})
	}
}

// raceWriters also checks that each table's history holds every commit that was accepted.
func (b *bench) raceWriters(field []catalog, writers, tables int, s shape) []measure.Series {
	paths := each(field, func(c catalog) []string { return b.newTables(c, tables, s) })
	accepted, contenders := make([]atomic.Int64, len(field)), make([]measure.Contender, len(field))
	for i, c := range field {
		commit := writer(c, writers, paths[i]...).Operation
		contenders[i] = c.contender(func(client *measure.Client) error {
			err := commit(client)
			if err == nil {
				accepted[i].Add(1)
			}
			return err
		})
	}
	results := b.race(writers, contenders...)
	for i, c := range field {
		lost := accepted[i].Load()
		for _, path := range paths[i] {
			lost -= headOf(b.do(c.request("GET "+path, "")).Body).sequence - int64(s.snapshots)
		}
		if complain := b.Logf; lost > 0 {
			if i == 0 {
				complain = b.Fatalf
			}
			complain("%s lost %d of the %d commits that it accepted", c.name, lost, accepted[i].Load())
		}
	}
	return seriesOf(results, "")
}

// cold loads each table once in a round, and restarts the broker before each. The peers keep no cache, and keep running.
func (b *bench) cold() {
	server := b.startBroker(lakeOn(b.bucket(), "none"))
	field := append([]catalog{server.catalog("lake")}, b.peers()...)
	for _, load := range []struct {
		size   string
		shape  shape
		tables int
	}{{"8 KB", small, 50}, {"545 KB", large, 8}} {
		contenders := each(field, func(c catalog) measure.Contender { return onceEach(c, b.newTables(c, load.tables, load.shape)) })
		rewind := contenders[0].Around
		contenders[0].Around = func() func() { server.Restart(b); return rewind() }
		b.report(againstPeers("Cold load, "+load.size, seriesOf(b.race(1, contenders...), ""), measure.AtLeast(1))...)
	}
}

func onceEach(c catalog, paths []string) measure.Contender {
	var next int
	contender := c.contender(func(client *measure.Client) error {
		if next++; next > len(paths) {
			return measure.ErrExhausted
		}
		return timed(client, c.request("GET "+paths[next-1], ""), `"current-snapshot-id"`)
	})
	contender.Around = func() func() { next = 0; return func() {} }
	return contender
}

func (b *bench) vending() {
	lake := b.startBroker(lakeOn(b.minio().S3, "sts")).catalog("lake").with("X-Iceberg-Access-Delegation: vended-credentials")
	path := b.newTable(lake, small)
	if !strings.Contains(string(b.do(lake.request("GET "+path, "")).Body), "s3.session-token") {
		b.Fatalf("a load returns no credential")
	}
	all := b.compare(manyClients, b.reader(lake, path), b.floor(lake, path))
	b.report(measure.Faster("Load with vended credentials, 8 KB, 32 clients", all[0], all[1], measure.AtLeast(0.65)))
	b.report(measure.Row{Work: "Load credentials", Ours: b.compare(1, b.reader(lake, path+"/credentials"))[0]})
}

func (b *bench) replicas() {
	s3 := b.minio().S3
	proxy, reads := b.counted(strings.TrimPrefix(s3.Endpoint, "http://"), `^GET \S+\.metadata\.json`)
	s3.Endpoint = "http://" + proxy
	config := fmt.Sprintf("  store: %s\n  redis: %s\n  secret-key: %s\n", testenv.StartPostgres(b).URL, testenv.StartRedis(b).URL, testenv.RootSecret)
	server := b.startBroker(config + lakeOn(s3, "none"))
	lake := server.catalog("lake")
	paths := b.newTables(lake, 20, small)

	before, reader := reads.Load(), b.reader(lake, paths[0])
	all := b.compare(manyClients, reader, b.floor(lake, paths[0]))
	b.report(measure.Faster("Load on PostgreSQL and Redis, 8 KB, 32 clients", all[0], all[1], measure.AtLeast(0.5)))
	queries := b.perOperation(b.reader(lake, paths...), func() float64 { return server.metric("icebroker_store_queries_total") })
	b.gauge("Store queries of such a load, over 20 tables", queries, "per load", measure.AtMost(0.25))
	b.gauge("Object reads of all those loads", float64(reads.Load()-before), "reads", measure.AtMost(0))

	before = reads.Load()
	b.reader(b.startBroker(config+lakeOn(s3, "none")).catalog("lake"), paths...)
	b.gauge("Object reads of a fresh replica that loads 20 tables", float64(reads.Load()-before), "reads", measure.AtMost(0))
	b.report(measure.Row{Work: "Commit on PostgreSQL, Redis and MinIO, one writer", Ours: b.compare(1, writer(lake, 1, paths[0]))[0]})
}

func (b *bench) start() {
	server := b.startBroker(localLake)
	restarts := func(name string, times int, process *testenv.Process) measure.Series {
		latencies := make([]time.Duration, times)
		for i := range latencies {
			process.Kill()
			started := time.Now()
			process.Restart(b)
			latencies[i] = time.Since(started)
		}
		return measure.NewSeries(name, latencies)
	}
	ours, reference := restarts("icebroker", 9, server.Process), restarts("reference", 1, b.reference().Process)
	b.report(measure.Costlier("Start to first answer", ours, reference, measure.AtMost(0.1)))
}
