package broker_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

func localPath(location string) string { return strings.TrimPrefix(location, "file:") }

func writeFile(t *testing.T, location, text string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(localPath(location)), 0o700))
	require.NoError(t, os.WriteFile(localPath(location), []byte(text), 0o600))
	return location
}

func noRouteTakesAnothersPath(t *testing.T, b backend) {
	f, bucket := startOnS3(t, b, "sts")
	victim := f.create("victim")
	f.create("mine")
	f.Root.Post(f.ns+"/views", bt.View("v")).Want(200)
	mine := f.Root.Get(f.table("mine")).Get("metadata")
	forged := f.warehouse + "/forged.metadata.json"
	for _, c := range []*bt.Client{f.As("maker"), f.Root} {
		c = c.With("X-Iceberg-Access-Delegation", "vended-credentials")
		for _, place := range []string{
			victim, victim + "/", victim + "/data", f.namespaceLocation(), f.warehouse, "s3://elsewhere/t",
			strings.Replace(victim, "s3:", "s3a:", 1), strings.Replace(victim, "s3:", "s3n:", 1),
		} {
			bucket.put(forged, strings.Replace(mine.Raw, `"`+mine.Get("location").Str+`"`, `"`+place+`"`, 1))
			before := bucket.changes()
			c.Post(f.ns+"/tables", bt.Table("t", at(place))).Want(403)
			c.Post(f.ns+"/tables", bt.Table("t", at(place), staged)).Want(403)
			c.Post(f.table("t"), finishStaged(uuid.NewString(), place)).Want(403)
			c.Post(f.ns+"/views", bt.View("t", at(place))).Want(403)
			c.Post(f.ns+"/register", map[string]string{"name": "t", "metadata-location": forged}).Want(403)
			move := update(`{"action":"set-location",` + at(place) + `}`)
			c.Post(f.table("mine"), move).Want(403)
			c.Post(f.ns+"/views/v", move).Want(403)
			c.Post("c/transactions/commit", fmt.Sprintf(`{"table-changes":[{"identifier":{"namespace":[%q],"name":"mine"},%s]}`, f.db, move[1:])).Want(403)
			for _, key := range []string{"write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path"} {
				c.Post(f.ns+"/tables", bt.Table("t", fmt.Sprintf(`"properties":{%q:%q}`, key, place))).Want(403)
				c.Post(f.table("mine"), update(setProperty(key, place))).Want(403)
			}
			require.Equal(t, before, bucket.changes(), "nothing is written or minted for %s", place)
		}
		c.Post(f.ns+"/tables", bt.Table("t", at(victim+"/../x"))).Want(400)
		c.Post(f.ns+"/tables", bt.Table("victim", at(victim))).Want(409, "already exists")
		c.Post(f.ns+"/properties", map[string]any{"updates": map[string]string{"location": victim + "/ns"}}).Want(403)
	}
	f.Root.Post(f.ns+"/tables", bt.Table("sibling", at(victim+"2"))).Want(200)
}

func choosingALocation(t *testing.T, b backend) {
	f := start(t, b)
	maker, base, external := f.As("maker"), f.namespaceLocation(), f.warehouse[:len(f.warehouse)-2]+"external"
	writeFile(t, base+"/unknown/part-0.parquet", "rows of a table that the broker has never seen")
	f.create("empty", at(external+"/empty"))

	for _, place := range []string{base + "/unknown", base + "/unknown/day=tomorrow", base + "/empty", external + "/t", f.warehouse + "/t"} {
		maker.Post(f.ns+"/tables", bt.Table("t", at(place))).Want(403)
	}
	maker.Post(f.ns+"/properties", map[string]any{"updates": map[string]string{"location": external}}).Want(403, "whole catalog")
	maker.Post(f.ns+"/properties", `{"removals":["location"]}`).Want(403)

	maker.Post(f.ns+"/tables", bt.Table("t", at(base+"/t"))).Want(200)
	maker.Post(f.table("t"), update(setProperty("write.data.path", base+"/t/files"))).Want(200)
	maker.Post(f.table("t"), update(`{"action":"set-location",`+at(base+"/moved")+`}`)).Want(403, "does not have the table's name")
	moved := base + "/t-" + uuid.NewString()
	maker.Post(f.table("t"), update(`{"action":"set-location",`+at(moved)+`}`)).Want(200)
	f.Root.Post(f.ns+"/tables", bt.Table("u", at(base+"/t"))).Want(403, "overlaps")
	f.rename(maker, "t", "renamed").Want(204)
	f.Root.Post(f.ns+"/tables", bt.Table("t", at(moved))).Want(403, "overlaps")
	maker.Post(f.table("renamed"), update(`{"action":"set-location",`+at(base+"/t")+`}`)).Want(200)

	maker.Delete(f.table("renamed")).Want(204)
	maker.Post(f.ns+"/tables", bt.Table("t", at(base+"/t"))).Want(403, "already holds files")
	f.create("t", at(base+"/t"))
	maker.Delete(f.table("t")).Want(204)
	maker.Post(f.ns+"/tables", bt.Table("t", at(base+"/t"))).Want(200)

	reserved := maker.Post(f.ns+"/tables", bt.Table("ctas", staged)).Want(200).Get("metadata.location").Str
	f.Root.Post(f.ns+"/tables", bt.Table("ctas", at(reserved))).Want(403, "overlaps")
	f.create("ctas")
}

func registering(t *testing.T, b backend) {
	f := start(t, b)
	f.create("t", at(f.warehouse+"/bar.db/t"))
	first := f.Root.Get(f.table("t")).Get("metadata-location").Str
	f.Root.Post(f.table("t"), bt.Append("main", 0, 1, 1)).Want(200)
	register := func(c *bt.Client, name, file string, overwrite bool) *bt.Reply {
		return c.Post(f.ns+"/register", map[string]any{"name": name, "metadata-location": file, "overwrite": overwrite})
	}
	register(f.Root, "t", first, false).Want(409, "already exists")
	register(f.Root, "twin", first, false).Want(403, "which is live")
	last := f.Root.Post(f.table("t")+"/unregister", nil).Want(200).Get("metadata-location").Str

	register(f.As("maker"), "u", last, false).Want(403, "whole catalog")
	register(f.Root, "u", writeFile(t, "file://"+f.Dir+"/outside.metadata.json", "{}"), false).Want(403, "allowed-locations")
	register(f.Root, "u", writeFile(t, f.warehouse+"/notes.txt", "private words"), false).Want(400, "not Iceberg metadata")
	register(f.Root, "u", last, false).Want(200)
	require.Len(t, f.Root.Get(f.table("u")).Want(200).Strings("metadata.snapshots"), 1)
	register(f.Root, "u", first, true).Want(200)
	require.Empty(t, f.Root.Get(f.table("u")).Want(200).Strings("metadata.snapshots"))
}

func purge(t *testing.T, b backend) {
	f := start(t, b)
	f.purgeAtOnce()
	foreign := writeFile(t, f.create("other")+"/stats.puffin", "x")
	fill := func(name string, more ...string) (files []string) {
		own := writeFile(t, f.create(name, more...)+"/stats.puffin", "x")
		for i, file := range []string{own, foreign} {
			f.Root.Post(f.table(name), bt.Append("main", int64(i), int64(i+1), int64(i+1))).Want(200)
			files = append(files, f.Root.Post(f.table(name), update(fmt.Sprintf(`{"action":"set-statistics","statistics":{"snapshot-id":%d,
				"statistics-path":%q,"file-size-in-bytes":1,"file-footer-size-in-bytes":1,"blob-metadata":[]}}`, i+1, file))).Want(200).Get("metadata-location").Str)
		}
		return append(files, own)
	}
	kept, dropped, purged := fill("kept", `"properties":{"gc.enabled":"false"}`), fill("dropped"), fill("purged")
	f.Root.Delete(f.table("kept") + "?purgeRequested=true").Want(204)
	f.Root.Delete(f.table("dropped") + "?purgeRequested=False").Want(204)
	f.Root.Delete(f.table("purged") + "?purgeRequested=True").Want(204)
	f.Root.Get(f.table("purged")).Want(404)

	for _, file := range purged {
		require.Eventually(t, func() bool { _, err := os.Stat(localPath(file)); return os.IsNotExist(err) }, time.Minute, 5*time.Millisecond, file)
	}
	for _, file := range append(append(kept, dropped...), foreign) {
		require.FileExists(t, localPath(file))
	}
}

func TestAHangingPurgeDelaysNoOtherCatalogAndSurvivesARestart(t *testing.T) {
	f, bucket := startOnS3(t, native, "none")
	f.purgeAtOnce()
	file := f.Root.Post(f.ns+"/tables", bt.Table("t")).Want(200).Get("metadata-location").Str
	bucket.hangDeletes.Store(true)
	f.Root.Delete(f.table("t") + "?purgeRequested=true").Want(204)
	require.Eventually(t, bucket.hung.Load, time.Minute, time.Millisecond)
	require.True(t, bucket.has(file))

	f.Apply(f.config + `  local: {keep-dropped: 0s, storage: {warehouse: "file://$DIR/local"}}` + "\n")
	f.Root.CreateNamespace("local", "db")
	other := f.Root.Post("local/namespaces/db/tables", bt.Table("t")).Want(200).Get("metadata-location").Str
	f.Root.Delete("local/namespaces/db/tables/t?purgeRequested=true").Want(204)
	require.Eventually(t, func() bool { _, err := os.Stat(localPath(other)); return os.IsNotExist(err) }, 30*time.Second, 5*time.Millisecond)

	bucket.hangDeletes.Store(false)
	f.Restart()
	require.Eventually(t, func() bool { return !bucket.has(file) }, time.Minute, 5*time.Millisecond)
}

func TestRivalsForNestedLocationsNeverBothWin(t *testing.T) {
	f := start(t, native)
	for round := range 20 {
		var rivals sync.WaitGroup
		var won atomic.Int32
		for depth := range 3 {
			rivals.Go(func() {
				place := fmt.Sprint(f.warehouse, "/r", round, strings.Repeat("/in", depth))
				if f.Root.Post(f.ns+"/tables", bt.Table(fmt.Sprint("t", round, "_", depth), at(place))).Status == 200 {
					won.Add(1)
				}
			})
		}
		rivals.Wait()
		require.LessOrEqual(t, won.Load(), int32(1))
	}
}

func TestANamespaceMayBeConfined(t *testing.T) {
	f := start(t, native)
	f.Apply(f.config + `    namespaces: [{namespace: hr, locations: ["` + f.warehouse + `/private"]}]` + "\n")
	f.Root.CreateNamespace("c", "hr").Want(200, f.warehouse+"/private")
	f.Root.Post("c/namespaces/hr/tables", bt.Table("t")).Want(200, f.warehouse+"/private/t-")
	f.Root.Post("c/namespaces/hr/tables", bt.Table("u", at(f.warehouse+"/u"))).Want(403, "allowed locations")
	f.create("orders")
	f.Root.Post("c/tables/rename", `{"source":{"namespace":["`+f.db+`"],"name":"orders"},"destination":{"namespace":["hr"],"name":"o"}}`).Want(403)
}

func TestACreateMayBeTriedAgainAfterAnUnknownOutcome(t *testing.T) {
	f := start(t, remote)
	maker, create := f.As("maker"), bt.Table("t", at(f.namespaceLocation()+"/t"))
	f.loseReplyTo.Store(new("/tables"))
	maker.Post(f.ns+"/tables", create).Want(500)
	f.loseReplyTo.Store(nil)
	f.down.Store(false)
	f.Restart()
	maker.Post(f.ns+"/tables", create).Want(409, "already exists")

	f.upstream.Root.Delete("lake/namespaces/" + f.db + "/tables/t").Want(204)
	maker.Post(f.ns+"/tables", create).Want(200)
}

func TestATableWhoseMetadataIsLostCanBeDropped(t *testing.T) {
	f := start(t, native)
	require.NoError(t, os.RemoveAll(localPath(f.create("t"))))
	f.grantThroughAPI("t")
	f.Restart()
	f.Root.Get(f.table("t")).Want(500)
	f.Root.Delete(f.table("t")).Want(204)
	f.create("t")
	f.As("guest").Get(f.table("t")).Want(403)
}

func TestATableWhoseMetadataIsLostCanBeRepaired(t *testing.T) {
	f := start(t, native)
	first := f.As("maker").Post(f.ns+"/tables", bt.Table("t")).Want(200).Get("metadata-location").Str
	last := f.Root.Post(f.table("t"), bt.Append("main", 0, 1, 1)).Want(200).Get("metadata-location").Str
	require.NoError(t, os.Remove(localPath(last)))
	f.Restart()
	f.Root.Get(f.table("t")).Want(500)
	f.Root.Post(f.ns+"/register", map[string]any{"name": "t", "metadata-location": first, "overwrite": true}).Want(200)
	f.Root.Get(f.table("t")).Want(200, first)
}

// byName is an upstream that, like most, stages a table in a directory that has just its name.
var byName = backend{"by name", func(t *testing.T, f *fixture) string {
	random := regexp.MustCompile(`/t_tmp-\w{12}"`)
	f.intercept = func(proxy http.Handler, w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(request))
		if !bytes.Contains(request, []byte(staged)) || bytes.Contains(request, []byte(`"location"`)) {
			proxy.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		proxy.ServeHTTP(reply, r)
		_, _ = w.Write(random.ReplaceAll(reply.Body.Bytes(), []byte(`/t_tmp"`)))
	}
	return remote.connect(t, f)
}}

func TestBuildAndSwapOnAnUpstreamThatDerivesLocationsFromNames(t *testing.T) {
	f := start(t, byName)
	maker := f.As("maker")
	build := func() string {
		table := maker.Post(f.ns+"/tables", bt.Table("t_tmp", staged)).Want(200).Get("metadata")
		maker.Post(f.table("t_tmp"), finishStaged(table.Get("table-uuid").Str, table.Get("location").Str)).Want(200)
		return table.Get("location").Str
	}
	first := build()
	require.Equal(t, f.namespaceLocation()+"/t_tmp", first)
	f.rename(maker, "t_tmp", "t").Want(204)
	require.Contains(t, build(), first+"-")
}

func TestAnAbandonedStagedCreateDoesNotHoldItsNameOnAHadoopCatalog(t *testing.T) {
	warehouse := "file://" + t.TempDir()
	hadoop := backend{"hadoop", func(*testing.T, *fixture) string { return "connection: {type: hadoop}" }}
	f := startOn(t, hadoop, warehouse, `{warehouse: "`+warehouse+`"}`)
	maker := f.As("maker")
	abandoned := maker.Post(f.ns+"/tables", bt.Table("t", staged)).Want(200).Get("metadata")
	place := f.create("t")
	maker.Post(f.table("t"), finishStaged(abandoned.Get("table-uuid").Str, place)).Want(409)
	f.Root.Delete(f.table("t") + "?purgeRequested=true").Want(204)
}
