package broker_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

func (f *fixture) awaitPurges() {
	require.Eventually(f.t, func() bool { return f.stored("/purges") == 0 }, time.Minute, 5*time.Millisecond)
}

// withListings is the REST upstream, with a stand-in for its listings of tables while one is set.
func withListings(standIn *atomic.Pointer[http.HandlerFunc]) backend {
	return backend{"rest", func(t *testing.T, f *fixture) string {
		f.intercept = func(proxy http.Handler, w http.ResponseWriter, r *http.Request) {
			if handler := standIn.Load(); handler != nil && r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/tables") {
				proxy = *handler
			}
			proxy.ServeHTTP(w, r)
		}
		return remote.connect(t, f)
	}}
}

func TestOnlyNewDirectoriesAreOpenedDuringTheFirstPass(t *testing.T) {
	t.Parallel()
	var standIn atomic.Pointer[http.HandlerFunc]
	f, _ := startOnS3(t, withListings(&standIn), "none")
	f.upstream.Root.Post("lake/namespaces/"+f.db+"/tables", bt.Table("orders")).Want(200)
	standIn.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
	vending := strings.Replace(f.config, "provider: none", "provider: sts", 1)
	f.RestartWith(vending)

	root := asking(f.Root)
	root.Post(f.ns+"/tables", bt.Table("new")).Want(200, "access-key-id")
	root.Get(f.table("new")).Want(200, "access-key-id")
	f.Root.Get(f.table("orders")).Want(200)
	root.DoOnce(http.MethodGet, f.table("orders"), nil).Want(503, "inventory of catalog c is being taken")

	standIn.Store(nil)
	f.Restart()
	root.Get(f.table("orders")).Want(200, "access-key-id")
}

func TestAPassThatFailsSaysWhyAndOneThatIsRefusedANamespaceGoesOn(t *testing.T) {
	var standIn atomic.Pointer[http.HandlerFunc]
	answering := func(status int) *http.HandlerFunc {
		return new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, `{"error":{"message":"no listing","type":"Exception","code":%d}}`, status)
		}))
	}
	f, _ := startOnS3(t, withListings(&standIn), "none")
	f.upstream.Root.Post("lake/namespaces/"+f.db+"/tables", bt.Table("orders")).Want(200)
	standIn.Store(answering(500))
	f.RestartWith(strings.Replace(f.config, "provider: none", "provider: sts", 1))
	asking(f.Root).Get(f.table("orders")).Want(503, "inventory of catalog c cannot be brought up to date")
	standIn.Store(answering(403))
	asking(f.Root).Get(f.table("orders")).Want(200, "access-key-id")
}

// A commit needs no storage access to name a file anywhere.
func aFileThatACommitNamesIsNoPlace(t *testing.T, b backend) {
	f, s3 := startOnS3(t, b, "sts")
	maker, stray := f.As("maker"), f.namespaceLocation()+"/payroll/metadata/stats.puffin"
	s3.put(stray, "of a table that is not in the catalog yet")
	maker.Post(f.ns+"/tables", bt.Table("t", `"properties":{"schema.name-mapping.default":"[]"}`)).Want(200)
	maker.Post(f.table("t"), bt.Append("main", 0, 1, 1)).Want(200)
	maker.Post(f.table("t"), update(fmt.Sprintf(`{"action":"set-statistics","statistics":{"snapshot-id":1,
		"statistics-path":%q,"file-size-in-bytes":1,"file-footer-size-in-bytes":1,"blob-metadata":[]}}`, stray))).Want(200)

	require.NotContains(t, s3.policyOf(t, asking(maker).Get(f.table("t")).Want(200)), "payroll")
	maker.Delete(f.table("t") + "?purgeRequested=true").Want(204)
	f.sweepAfter(pastKeeping)
	f.awaitPurges()
	require.True(t, s3.has(stray))
}

func TestOnlyATablesOwnOldMetadataFilesAreDeleted(t *testing.T) {
	f := start(t, native)
	f.create("other")
	other := f.Root.Get(f.table("other")).Get("metadata-location").Str
	own := f.create("t", `"properties":{"write.metadata.previous-versions-max":"1"}`)
	first := f.Root.Get(f.table("t")).Get("metadata-location").Str
	second := f.Root.Post(f.table("t"), update(setProperty("a", "1"))).Want(200)
	data := writeFile(t, own+"/data/rows.parquet", "rows")
	var entries string
	for _, file := range []string{other, data, own + "/../" + strings.TrimPrefix(other, f.namespaceLocation()+"/")} {
		entries += fmt.Sprintf(`{"timestamp-ms":1,"metadata-file":%q},`, file)
	}
	writeFile(t, second.Get("metadata-location").Str, strings.Replace(second.Get("metadata").Raw, `"metadata-log":[`, `"metadata-log":[`+entries, 1))
	f.Restart()

	f.Root.Post(f.table("t"), update(setProperty("write.metadata.delete-after-commit.enabled", "true"))).Want(200)
	f.awaitPurges()
	_, err := os.Stat(localPath(first))
	require.ErrorIs(t, err, os.ErrNotExist)
	for _, file := range []string{other, data, second.Get("metadata-location").Str} {
		require.FileExists(t, localPath(file))
	}
}

func TestANativeGenericTableCannotShutAnotherTable(t *testing.T) {
	f, _ := startOnS3(t, native, "sts")
	place := f.create("orders")
	f.As("maker").Post(polaris+f.ns+"/generic-tables", map[string]string{"name": "note", "format": "csv", "base-location": place}).Want(200)
	f.create("brief")
	f.Root.Delete(f.table("brief") + "?purgeRequested=true").Want(204)
	f.awaitPurges() // and so a pass
	asking(f.As("reader")).Get(f.table("orders")).Want(200, "access-key-id")
}

func TestADirectRenameInALargeCatalogNeedsNoWholePass(t *testing.T) {
	t.Parallel()
	var slowListings atomic.Int32
	slow := backend{"rest", func(t *testing.T, f *fixture) string {
		f.intercept = func(proxy http.Handler, w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/large/tables") {
				slowListings.Add(1)
				time.Sleep(5100 * time.Millisecond)
			}
			proxy.ServeHTTP(w, r)
		}
		return remote.connect(t, f)
	}}
	f, _ := startOnS3(t, slow, "none")
	f.upstream.Root.CreateNamespace("lake", "large")
	f.RestartWith(strings.Replace(f.config, "provider: none", "provider: sts", 1))
	place := f.create("orders", at(f.namespaceLocation()+"/orders"))
	require.Eventually(t, func() bool { return asking(f.Root).Get(f.table("orders")).Status == 200 }, time.Minute, time.Millisecond)
	before := slowListings.Load()

	f.upstream.Root.Post("lake/tables/rename", bt.Rename([]string{f.db}, "orders", "secret")).Want(204)
	f.Root.Post(f.ns+"/tables", bt.Table("other", at(place+"/inner"))).Want(403, "overlaps", ".secret")
	require.Equal(t, before, slowListings.Load())
}
