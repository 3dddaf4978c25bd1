package suite

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
	"icebroker/internal/testenv/plainseed"
)

// plainLake is a metastore whose Parquet tables are in MinIO.
type plainLake struct {
	*bench
	metastore *testenv.Metastore
	files     storage.Datasets
}

// plainTables loads a Hive table of 10,000 files, and one of ten times as many.
func (b *bench) plainTables() {
	s3 := b.minio().S3
	lake := plainLake{b, testenv.StartMetastore(b), filesOn(s3, "plain").(storage.Datasets)}
	small, large := lake.seed(b.scaled(10_000)), lake.seed(b.scaled(100_000))

	proxy, footers := b.counted(strings.TrimPrefix(s3.Endpoint, "http://"), `^GET \S*/part-`)
	counted := s3
	counted.Endpoint = "http://" + proxy
	server := lake.serve(counted)
	lake.timeLoad(server, small) // which also warms the metastore
	before := footers.Load()
	lake.put(s3.Location(small.File(small.Files)), lake.read(s3.Location(small.File(0))))
	small.Files++
	lake.timeLoad(server, small)
	b.gauge("Footers read after one new file", float64(footers.Load()-before), "footers", measure.AtMost(1))
	server.Kill()

	firstSmall, againSmall := lake.loads(small)
	firstLarge, againLarge := lake.loads(large)
	b.gauge("Ten times the files, first load", firstLarge/firstSmall, "times as long", measure.AtMost(10))
	b.gauge("Ten times the files, unchanged", againLarge/againSmall, "times as long", measure.AtMost(10))
}

func filesOn(s3 testenv.S3, folder string) storage.Files {
	return storage.Open(&model.CatalogSettings{Storage: &settings.Storage{
		Warehouse: s3.Location(folder), Endpoint: s3.Endpoint, Region: s3.Region, PathStyleAccess: true,
		AccessKeyID: s3.AccessKey, SecretAccessKey: settings.Secret(s3.SecretKey),
	}})
}

func (l plainLake) put(location string, content []byte) {
	l.must(l.files.Create(context.Background(), location, content))
}

func (l plainLake) read(location string) []byte {
	content, err := l.files.Read(context.Background(), location)
	l.must(err)
	return content
}

func (l plainLake) seed(files int) plainseed.Table {
	name := fmt.Sprint("t", files)
	seed := plainseed.Table{Database: "default", Name: name, Path: "plain/" + name, Partitions: l.scaled(1000), Files: files}
	seed.Create(l, l.metastore, l.minio(), l.put)
	return seed
}

func (l plainLake) serve(s3 testenv.S3) *broker {
	return l.startBroker(fmt.Sprintf("catalogs:\n  lake: {connection: {type: hive, uri: %q}, storage: %s, plain-tables: {metadata-location: %q}}\n",
		l.metastore.URI, storageOn(s3, "plain", "none"), s3.Location("plain/_icebroker")))
}

// timeLoad asks again, as an engine does, while the broker says that it is still reading.
func (l plainLake) timeLoad(server *broker, table plainseed.Table) (seconds float64) {
	request, started := server.catalog("lake").request("GET /namespaces/default/tables/"+table.Name, ""), time.Now()
	for {
		var client measure.Client
		answer, err := client.Send(request)
		client.Close()
		if isReading := os.IsTimeout(err) || bytes.Contains(answer.Body, []byte("still being read")); isReading {
			continue
		}
		l.must(err)
		if files := gjson.GetBytes(answer.Body, "metadata.snapshots.0.summary.total-data-files").Int(); files != int64(table.Files) {
			l.Fatalf("the table has %d files instead of %d: %.300s", files, table.Files, answer.Body)
		}
		return time.Since(started).Seconds()
	}
}

// loads returns the seconds of a new broker's first load, and the median of those that follow.
func (l plainLake) loads(table plainseed.Table) (first, unchanged float64) {
	const rounds = 3
	server, client, size := l.serve(l.minio().S3), l.metastore.Client(l), count(table.Files/10*10)+" files"
	defer server.Kill()
	first = l.timeLoad(server, table)
	var loads, listings []float64
	for range rounds {
		started := time.Now()
		table.ReadPartitions(l, client)
		l.must(l.files.Walk(context.Background(), l.minio().Location(table.Path), func(storage.Entry) bool { return true }))
		listings = append(listings, time.Since(started).Seconds())
		loads = append(loads, l.timeLoad(server, table))
	}
	slices.Sort(loads)
	slices.Sort(listings)
	unchanged = loads[rounds/2]
	l.gauge("First load of a plain table of "+size, first, "s", noTarget)
	l.gauge("Load of it unchanged", unchanged, "s", noTarget)
	l.gauge("That load against a bare listing", unchanged/listings[rounds/2], "times as long", measure.AtMost(1.5))
	l.gauge("Peak memory with "+size, server.megabytes("VmHWM"), "MB", measure.AtMost(500))
	return first, unchanged
}
