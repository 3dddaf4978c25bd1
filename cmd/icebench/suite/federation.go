package suite

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"icebroker/backends/hive/metastore"
	"icebroker/cmd/icebench/measure"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

const hotTables = 4

// Upstream calls are counted in a catalog of their own, so that the counting proxy slows no timed load.
func (b *bench) remoteREST() {
	for _, upstream := range b.peers() {
		proxy, calls := b.counted(strings.TrimPrefix(upstream.uri, "http://"), `^GET \S+/tables/t`)
		server := b.startBroker(fmt.Sprintf("catalogs:\n  remote: {connection: {type: rest, uri: %q, prefix: %q}}\n  counted: {connection: {type: rest, uri: %q, prefix: %[2]q}}\n",
			upstream.uri, upstream.prefix, "http://"+proxy))
		remote, paths := server.catalog("remote"), b.newTables(upstream, hotTables, small)
		work, direct := "Load from "+upstream.name+" over REST", upstream.named("direct")

		all := b.compare(1, b.reader(remote, paths[0]), b.reader(direct, paths[0]), b.floor(remote, paths[0]))
		b.report(measure.Row{
			Work: work + ", one client", Ours: all[0], Other: all[1],
			Figure: float64(all[0].P50-all[1].P50) / float64(all[2].P50), Unit: " floor round trips more", Target: measure.AtMost(3),
		})
		b.hotLoads(work, b.reader(remote, paths...), b.reader(direct, paths...), b.reader(server.catalog("counted"), paths...), calls)
	}
}

func (b *bench) hotLoads(work string, through, direct, counted measure.Contender, calls *atomic.Int64) {
	all := b.compare(manyClients, through, direct)
	b.report(charted(measure.Faster(work+", 32 clients on 4 tables", all[0], all[1], measure.AtLeast(2)), all))
	perLoad := b.perOperation(counted, func() float64 { return float64(calls.Load()) })
	if perLoad == 0 {
		b.Fatalf("no upstream call was counted")
	}
	b.gauge("Upstream calls of such a load", perLoad, "per load", measure.AtMost(1.0/3))
}

func (b *bench) hive() {
	s3, upstream := b.minio().S3, testenv.StartMetastore(b)
	proxy, calls := b.counted(upstream.Addr, "get_table")
	server := b.startBroker(fmt.Sprintf("catalogs:\n  hive: {connection: {type: hive, uri: %q}, storage: %s}\n  counted: {connection: {type: hive, uri: %q}, storage: %[2]s}\n",
		upstream.URI, storageOn(s3, "hive", "none"), "thrift://"+proxy))
	hive := server.catalog("hive")
	paths := b.newTables(hive, hotTables, small)
	direct := b.hiveClient(upstream.URI, s3, paths)

	all := b.compare(1, b.reader(hive, paths...), direct)
	b.report(measure.Faster("Load from Hive, one client", all[0], all[1], measure.AtLeast(1)))
	b.hotLoads("Load from Hive", b.reader(hive, paths...), direct, b.reader(server.catalog("counted"), paths...), calls)
	b.report(measure.Row{Work: "Commit to Hive, one writer", Ours: b.compare(1, writer(hive, 1, paths[0]))[0]})
}

// hiveClient does the least that an engine must: one metastore call and one object read, on kept connections.
func (b *bench) hiveClient(uri string, s3 testenv.S3, paths []string) measure.Contender {
	config, err := metastore.Resolve(&settings.Connection{Type: settings.ConnectionHive, URI: uri})
	b.must(err)
	pool, err := metastore.New(config)
	b.must(err)
	b.Cleanup(pool.Close)
	direct := directClient(s3, "hive", paths, func(ctx context.Context, database, name string) (string, error) {
		table, err := metastore.Invoker(pool.Invoke).Stub().GetTable(ctx, database, name)
		if err != nil {
			return "", err
		}
		return table.Parameters["metadata_location"], nil
	})
	direct.WarmUp = 2 * jvmWarmUp
	return direct
}

// directClient loads a table by asking locate for its metadata file, and reading that.
func directClient(s3 testenv.S3, folder string, paths []string, locate func(ctx context.Context, namespace, name string) (string, error)) measure.Contender {
	files := filesOn(s3, folder)
	return measure.Contender{Name: "direct", Operation: func(client *measure.Client) error {
		database, name, _ := strings.Cut(strings.TrimPrefix(paths[(client.ID+client.Turn)%len(paths)], "/namespaces/"), "/tables/")
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		start := time.Now()
		file, err := locate(ctx, database, name)
		if err == nil {
			_, err = files.Read(ctx, file)
		}
		if err == nil {
			client.Record("", start)
		}
		return err
	}}
}

const stuckClients = 200

// sickUpstream has a second broker for its upstream, which it suspends. One catalog has the default
// timeout, and so hangs throughout. The other has a short one, and so opens its breaker.
func (b *bench) sickUpstream() {
	upstream := b.startBroker(localLake)
	path := b.newTable(upstream.catalog("lake"), small)
	connection := fmt.Sprintf(`type: rest, uri: "%s/api/catalog", remote-catalog: lake, auth: {type: bearer, token: %s}`, upstream.url, upstream.catalog("lake").token)
	server := b.startBroker(localLake + "  hung: {connection: {" + connection + "}}\n  tripped: {connection: {timeout: 200ms, " + connection + "}}\n")
	lake, hung, tripped := server.catalog("lake"), server.catalog("hung"), server.catalog("tripped")
	b.do(hung.request("GET "+path, ""))
	b.must(syscall.Kill(upstream.Pid(), syscall.SIGSTOP))

	healthyPath := b.newTable(lake, small)
	beside, alone := b.reader(lake, healthyPath), b.reader(lake.named("no sick upstream"), healthyPath)
	var goroutines float64
	beside.Around = func() func() {
		stop := besiege(hung, path)
		return func() { goroutines = max(goroutines, server.metric("go_goroutines")); stop() }
	}
	alone.Around = func() func() { time.Sleep(time.Second); return func() {} } // it too rests, and connects anew
	long := *b
	long.Schedule = measure.Schedule{Rounds: (b.Schedule.Rounds + 1) / 2, Round: 5 * b.Schedule.Round}
	all := long.compare(manyClients, beside, alone)
	b.report(measure.Faster("Load while 200 clients a second ask a hanging upstream", all[0], all[1], measure.AtLeast(0.9)))
	b.gauge("Most goroutines meanwhile", goroutines, "goroutines", noTarget)
	b.gauge("Peak memory meanwhile", server.megabytes("VmHWM"), "MB", measure.AtMost(cacheMB+overheadMB))

	refusal := refused(tripped, path)
	for range 10 {
		b.must(refusal.Operation(new(measure.Client)))
	}
	all = b.compare(1, refusal, b.reader(lake.named("a healthy load"), healthyPath))
	b.report(measure.Faster("Refusal once the breaker is open", all[0], all[1], measure.AtLeast(1)))
}

// besiege returns once every client has a request waiting, each for its own table. A client gives up after a second,
// and asks again.
func besiege(c catalog, path string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	impatient := &http.Client{Timeout: time.Second, Transport: &http.Transport{}}
	var clients sync.WaitGroup
	for i := range stuckClients {
		clients.Go(func() {
			for tick := time.Tick(time.Second); ctx.Err() == nil; {
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(c.base, path, i), nil) // the URL has been used
				request.Header.Set("Authorization", "Bearer "+c.token)
				if response, err := impatient.Do(request); err == nil {
					_ = response.Body.Close()
				}
				select {
				case <-tick:
				case <-ctx.Done():
				}
			}
		})
		time.Sleep(time.Second / stuckClients)
	}
	return func() { cancel(); clients.Wait() }
}

func refused(c catalog, path string) measure.Contender {
	request := c.request("GET "+path, "")
	return c.contender(func(client *measure.Client) error {
		start := time.Now()
		answer, err := client.Send(request)
		if err != nil || answer.Status != http.StatusServiceUnavailable {
			return errors.Join(fmt.Errorf("a sick catalog answers with status %d", answer.Status), err)
		}
		client.Record("", start)
		return nil
	})
}
