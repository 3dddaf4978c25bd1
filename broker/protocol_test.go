package broker_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker"
	bt "icebroker/broker/brokertest"
)

func errorsChangeNothing(t *testing.T, b backend) {
	f := start(t, b)
	f.create("t")
	before := f.Root.Post(f.table("t"), bt.Append("main", 0, 1, 1)).Want(200).Get("metadata-location").Str

	next := bt.Append("main", 1, 2, 2)
	f.Anonymous().Post(f.table("t"), next).Want(401, "NotAuthorizedException")
	f.As("guest").Post(f.table("t"), next).Want(403, "ForbiddenException")
	f.As("guest").Post(f.table("t"), "{").Want(403)
	f.Root.Post(f.table("t"), bt.Append("main", 0, 2, 2)).Want(409, "CommitFailedException")
	for _, malformed := range []string{"", next[:len(next)-1], `[]`, update(`{"action":"explode"}`), strings.Repeat("[", 100_000)} {
		f.Root.Post(f.table("t"), malformed).Want(400)
	}
	require.Equal(t, before, f.Root.Get(f.table("t")).Want(200).Get("metadata-location").Str)
}

func restartLosesNothing(t *testing.T, b backend) {
	f := start(t, b)
	f.create("orders")
	f.Root.Post(f.ns+"/views", bt.View("v")).Want(200)
	committed := f.Root.Post(f.table("orders"), bt.Append("main", 0, 9007199254740993, 1)).Want(200)
	reader := f.As("reader")

	f.Restart()
	loaded := reader.Get(f.table("orders")).Want(200, "9007199254740993")
	require.JSONEq(t, committed.Get("metadata").Raw, loaded.Get("metadata").Raw)
	f.Root.Get(f.ns + "/views/v").Want(200)
}

func listingsAreWhole(t *testing.T, b backend) {
	f := start(t, b)
	var names []string
	for i := range map[bool]int{true: 250, false: 11}[b.name == "native"] {
		names = append(names, fmt.Sprintf("t%03d", i))
		f.create(names[i])
	}
	require.Equal(t, names, f.Root.Get(f.ns+"/tables").Want(200).Strings("identifiers.#.name"))
	require.Equal(t, names, f.Root.Get(f.ns+"/tables?pageSize=2").Want(200).Strings("identifiers.#.name"), "paging was not asked for")

	var walked []string
	for token := ""; ; {
		page := f.Root.Get(f.ns + "/tables?pageSize=2&pageToken=" + url.QueryEscape(token)).Want(200)
		require.LessOrEqual(t, len(page.Strings("identifiers")), 2)
		walked = append(walked, page.Strings("identifiers.#.name")...)
		if token = page.Get("next-page-token").Str; token == "" {
			require.Equal(t, "null", page.Get("next-page-token").Raw)
			break
		}
	}
	require.Equal(t, names, walked)
	f.Root.Get(f.ns+"/tables?pageToken=t001").Want(400, "pageToken")
	f.Root.Get(f.ns+"/tables?pageToken=&pageSize=0").Want(400, "pageSize")
}

func flatProbes(t *testing.T, b backend) {
	f := start(t, b)
	f.create("orders")
	require.Empty(t, f.Root.Get("c/namespaces?parent="+f.db).Want(200).Strings("namespaces"))
	f.Root.Get("c/namespaces?parent=unknown").Want(404, "NoSuchNamespaceException")
	for _, c := range []*bt.Client{f.Root, f.As("reader")} {
		c.Get(f.ns+"%1Forders/tables/snapshots").Want(404, "NoSuchTableException")
		c.Get(f.ns+"/views/orders").Want(404, "NoSuchViewException")
	}
}

func stagedCreate(t *testing.T, b backend) {
	f := start(t, b)
	maker := f.As("maker")
	stage := func() string {
		reply := maker.Post(f.ns+"/tables", bt.Table("t", staged)).Want(200)
		return finishStaged(reply.Get("metadata.table-uuid").Str, reply.Get("metadata.location").Str)
	}
	first, rival := stage(), stage()
	maker.Get(f.table("t")).Want(404)
	created := maker.Post(f.table("t"), first).Want(200)
	maker.Post(f.table("t"), rival).Want(409)
	maker.Post(f.table("t"), first).Want(200)
	require.Equal(t, created.Get("metadata-location").Str, maker.Get(f.table("t")).Want(200).Get("metadata-location").Str)
	maker.Post(f.ns+"/tables", bt.Table("t", staged)).Want(409)
}

func resentCommits(t *testing.T, b backend) {
	f := start(t, b)
	f.create("t")
	commit := bt.Append("main", 0, 1, 1)
	f.Root.Post(f.table("t"), commit).Want(200)
	f.Root.Post(f.table("t"), commit).Want(200)
	f.Root.Post(f.table("t"), bt.Append("main", 1, 2, 2)).Want(200)
	require.Equal(t, []string{"1", "2"}, f.Root.Post(f.table("t"), commit).Want(200).Strings("metadata.snapshots.#.snapshot-id"))
}

func staleSequenceNumbers(t *testing.T, b backend) {
	f := start(t, b)
	f.create("t")
	f.Root.Post(f.table("t"), bt.Append("main", 0, 1, 1)).Want(200)
	branch := func(name string, snapshot int64) string {
		return strings.Replace(bt.Append(name, 1, snapshot, 2), `"snapshot-id":1}`, `"snapshot-id":null}`, 1)
	}
	f.Root.Post(f.table("t"), branch("x", 2)).Want(200)
	f.Root.Post(f.table("t"), branch("y", 3)).Want(409, "CommitFailedException")
	change := fmt.Sprintf(`{"identifier":{"namespace":[%q],"name":"t"},%s`, f.db, branch("y", 3)[1:])
	f.Root.Post("c/transactions/commit", `{"table-changes":[`+change+`]}`).Want(409, "CommitFailedException")
	f.Root.Post("c/transactions/commit", `{"table-changes":[`+change+`,`+change+`]}`).Want(400, "only once")
}

func concurrentAppends(t *testing.T, b backend) {
	f := start(t, b)
	f.create("t")
	var writers sync.WaitGroup
	var want []string
	for id := int64(1); id <= 8; id++ {
		want = append(want, fmt.Sprint(id))
		writers.Go(func() {
			for status := 409; status == 409; {
				base := f.Root.Get(f.table("t")).Get("metadata")
				status = f.Root.Post(f.table("t"), bt.Append("main", base.Get("refs.main.snapshot-id").Int(), id, base.Get("last-sequence-number").Int()+1)).Status
				assert.Contains(t, []int{200, 409}, status)
			}
		})
	}
	writers.Wait()
	require.ElementsMatch(t, want, f.Root.Get(f.table("t")).Strings("metadata.snapshot-log.#.snapshot-id"))
}

func idempotencyKeys(t *testing.T, b backend) {
	f := start(t, b)
	twice := func(method, path string, body any, status int) *bt.Reply {
		t.Helper()
		keyed := f.Root.With("Idempotency-Key", uuid.NewString())
		keyed.Do(method, path, body).Want(status)
		return keyed.Do(method, path, body).Want(status)
	}
	twice("POST", "c/namespaces", map[string]any{"namespace": []string{f.db + "x"}}, 200).Want(200, f.db+"x")
	twice("POST", f.ns+"/properties", `{"updates":{"a":"b"}}`, 200).Want(200, `"updated":["a"]`)
	twice("POST", f.ns+"/tables", bt.Table("t"), 200).Want(200, "table-uuid")
	twice("POST", f.ns+"/views", bt.View("v"), 200).Want(200, "view-uuid")
	require.Len(t, twice("POST", f.table("t"), bt.Append("main", 0, 1, 1), 200).Strings("metadata.snapshots"), 1)
	twice("POST", "c/tables/rename", bt.Rename([]string{f.db}, "t", "u"), 204)
	left := twice("POST", f.table("u")+"/unregister", nil, 200).Get("metadata-location").Str
	twice("POST", f.ns+"/register", map[string]string{"name": "t", "metadata-location": left}, 200)
	twice("DELETE", f.ns+"x", nil, 204)

	keyed := f.Root.With("Idempotency-Key", uuid.NewString())
	keyed.Delete(f.table("t")).Want(204)
	f.create("t")
	f.Restart()
	keyed.Delete(f.table("t")).Want(204)
	f.Root.Get(f.table("t")).Want(200)
	keyed.Delete(f.ns+"/views/v").Want(422, "different request")

	keyed = f.Root.With("Idempotency-Key", uuid.NewString())
	keyed.Delete(f.table("later")).Want(404)
	f.create("later")
	keyed.Delete(f.table("later")).Want(404)
	f.Root.With("Idempotency-Key", "7").Delete(f.table("t")).Want(400, "UUID")
}

func conditionalAndGzippedLoads(t *testing.T, b backend) {
	f := start(t, b)
	f.create("t")
	f.Root.Post(f.table("t"), bt.Append("main", 0, 1, 1)).Want(200)
	tag := f.Root.Get(f.table("t")).Header.Get("ETag")
	f.Root.With("If-None-Match", tag).Get(f.table("t")).Want(304)

	f.Root.Post(f.table("t"), bt.Append("main", 1, 2, 2)).Want(200)
	tag = f.Root.With("If-None-Match", tag).Get(f.table("t")).Want(200).Header.Get("ETag")
	refs := f.Root.With("If-None-Match", tag).Get(f.table("t") + "?snapshots=refs").Want(200)
	require.Equal(t, []string{"2"}, refs.Strings("metadata.snapshots.#.snapshot-id"))
	f.Root.Get(f.table("t")+"?snapshots=some").Want(400, "snapshots")

	var properties []string
	for i := range 40 {
		properties = append(properties, setProperty(fmt.Sprint("p", i), strings.Repeat("é", 1000)))
	}
	f.Root.Post(f.table("t"), update(properties...)).Want(200)
	plain := f.Root.With("Accept-Encoding", "gzip;q=0").Get(f.table("t")).Want(200)
	for range 2 {
		compressed := f.Root.Get(f.table("t")).Want(200)
		require.True(t, compressed.Gzipped)
		require.Equal(t, plain.Body, compressed.Body)
	}
}

func TestNamesAreReadAsEachClientWritesThem(t *testing.T) {
	for _, b := range []backend{native, remote} {
		f := start(t, b)
		for _, levels := range [][]string{{"a b"}, {"c+d"}, {"a"}, {"a", "b"}, {"a", "b", "c"}, {"a b", "x/y%"}} {
			f.Root.CreateNamespace("c", levels...)
		}
		for path, want := range map[string][]string{
			"a+b": {"a b"}, "a%20b": {"a b"}, "c%2Bd": {"c+d"}, "a%1Fb": {"a", "b"}, "a%1fb": {"a", "b"}, "a+b%1Fx%2Fy%25": {"a b", "x/y%"},
		} {
			require.Equal(t, want, f.Root.Get("c/namespaces/"+path).Want(200).Strings("namespace"))
		}
		f.Root.With("User-Agent", "GoIceberg/0.7.0").Get("c/namespaces/c+d").Want(200, "c+d")
		f.Root.Get("c/namespaces?parent=a%1Fb").Want(200, `[["a","b","c"]]`)
		f.Root.Get("c/namespaces?parent=a%251Fb").Want(200, `[["a","b","c"]]`)
		f.Root.With("User-Agent", "PyIceberg/0.12.0").Get("c/namespaces?parent=a%2520b").Want(200, "x/y%")

		created := f.Root.Post("c/namespaces/a+b/tables", bt.Table("x/* ?'")).Want(200)
		require.Regexp(t, `^[\w.-]+/[\w.-]+$`, strings.TrimPrefix(created.Get("metadata.location").Str, f.warehouse+"/"))
		f.Root.Get("c/namespaces/a+b/tables/x%2F*+%3F'").Want(200)
	}
}

func TestLimits(t *testing.T) {
	f := start(t, native)
	f.Root.Post(f.ns+"/tables", bt.Table(strings.Repeat("n", 769))).Want(400, "768 bytes")
	f.Root.Post(f.ns+"/tables", bt.Table(strings.Repeat("n", 768))).Want(200)
	f.Root.Post("c/namespaces", map[string]any{"namespace": slices.Repeat([]string{"n"}, 33)}).Want(400, "32 levels")
	for _, levels := range [][]string{{}, {""}, {".."}, {"a\x1fb"}, {"a\x00"}} {
		f.Root.Post("c/namespaces", map[string]any{"namespace": levels}).Want(400)
	}
	f.Root.Post("c/namespaces", `{"namespace":["a"],"namespace":["b"]}`).Want(400, "twice")
	f.Root.Post("c/namespaces", `{"namespace":"a"}`).Want(400, "/namespace")
	f.Root.Post(f.ns+"/properties", `{"updates":{"a":"b"},"removals":["a"]}`).Want(422)

	request, err := http.NewRequest("POST", "/api/catalog/v1/"+f.ns+"/tables", http.NoBody)
	require.NoError(t, err)
	request.Header, request.ContentLength = f.Root.Header, broker.MaxBodySize+1
	require.HTTPStatusCode(t, func(w http.ResponseWriter, _ *http.Request) { f.Server().ServeHTTP(w, request) }, "GET", "/", nil, 413)
}

func TestConfigAdvertisesWhatWorks(t *testing.T) {
	f := start(t, native)
	config := f.As("reader").Get("config?warehouse=c").Want(200)
	require.Equal(t, "c", config.Get("overrides.prefix").Str)
	require.Subset(t, config.Strings("endpoints"), []string{"POST /v1/{prefix}/transactions/commit", "POST /v1/{prefix}/namespaces/{namespace}/register-view"})
	f.As("guest").Get("config?warehouse=c").Want(403)
	f.Root.Get("config?warehouse=other").Want(404)
	f.Root.Get("config").Want(400, "warehouse")
}

func TestACommitNeverGets503(t *testing.T) {
	f := start(t, remote)
	f.create("t")
	f.loseReplyTo.Store(new("/tables/t"))
	keyed, commit := f.Root.With("Idempotency-Key", uuid.NewString()), bt.Append("main", 0, 1, 1)
	keyed.Post(f.table("t"), commit).Want(500, "CommitStateUnknownException")
	f.Root.Post(f.table("t"), commit).Want(500, "CommitStateUnknownException")
	f.Root.Get(f.table("t")).Want(503)

	f.loseReplyTo.Store(nil)
	f.down.Store(false)
	f.Restart()
	require.Len(t, keyed.Post(f.table("t"), commit).Want(200).Strings("metadata.snapshots"), 1)
}

func TestAResendAfterAnUnknownOutcomeIsNeverRefused(t *testing.T) {
	f := start(t, remote)
	f.create("t")
	f.loseReplyTo.Store(new("/tables/t"))
	keyed := f.Root.With("Idempotency-Key", uuid.NewString())
	keyed.Delete(f.table("t")).Want(500)

	f.loseReplyTo.Store(nil)
	f.down.Store(false)
	f.Restart()
	keyed.Delete(f.table("t")).Want(500, "may have been applied")
}

func TestADenialDoesNotMakeAKeyForgetAnUnknownOutcome(t *testing.T) {
	f := start(t, remote)
	f.create("t")
	f.loseReplyTo.Store(new("/tables/t"))
	keyed, commit := f.As("maker").With("Idempotency-Key", uuid.NewString()), bt.Append("main", 0, 1, 1)
	keyed.Post(f.table("t"), commit).Want(500)

	f.Apply(strings.Replace(f.config, "CATALOG_MANAGE_CONTENT", "TABLE_READ_DATA", 1))
	for range 2 {
		keyed.Post(f.table("t"), commit).Want(500, "may have been applied")
	}
}

// DuckDB sends every commit as a transaction.
func TestATransactionNeedsOnlyWhatItsCommitsNeed(t *testing.T) {
	f := start(t, native)
	f.create("orders")
	f.create("hidden")
	transaction := func(tables ...string) string {
		for i, table := range tables {
			tables[i] = fmt.Sprintf(`{"identifier":{"namespace":[%q],"name":%q},%s`, f.db, table, bt.Append("main", 0, 1, 1)[1:])
		}
		return `{"table-changes":[` + strings.Join(tables, ",") + `]}`
	}
	f.As("reader").Post("c/transactions/commit", transaction("orders")).Want(403)
	f.Apply(strings.Replace(f.config, "TABLE_READ_DATA", "TABLE_WRITE_DATA", 1))
	writer := f.As("reader")
	writer.Post("c/transactions/commit", transaction("orders", "hidden")).Want(404)
	require.Empty(t, writer.Get(f.table("orders")).Want(200).Strings("metadata.snapshots"))
	writer.Post("c/transactions/commit", transaction("orders")).Want(204)
}
