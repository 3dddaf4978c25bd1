package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
)

// addNative declares further native catalogs on the fixture's storage.
func (f *fixture) addNative(names ...string) {
	for _, name := range names {
		f.config += fmt.Sprintf("  %s:\n    storage: %s\n", name, f.storage)
	}
	f.Apply(f.config)
}

// inNative is the route of a table of the same namespace in the native catalog n.
func (f *fixture) inNative(name string) string { return "n" + f.table(name)[1:] }

// startMove takes paths in which DB stands for the fixture's namespace.
func (f *fixture) startMove(c *bt.Client, from, to string, dryRun bool) *bt.Reply {
	levels := func(path string) []string { return strings.Split(strings.ReplaceAll(path, "DB", f.db), ".") }
	return c.Post("/api/icebroker/v1/moves", map[string]any{"source": levels(from), "destination": levels(to), "dry-run": dryRun})
}

func (f *fixture) awaitMove(catalog, id string) *bt.Reply {
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		report := f.Root.Get(ownAPI + catalog + "/moves/" + id).Want(200)
		if report.Get("done").Bool() {
			return report
		}
		require.True(f.t, time.Now().Before(deadline), report.Body)
	}
}

func (f *fixture) move(from, to string) *bt.Reply {
	return f.awaitMove(from[:1], f.startMove(f.Root, from, to, false).Want(200).Get("id").Str)
}

func (f *fixture) moveWhole(from, to string) { f.move(from, to).Want(200, `"skipped":0`, `"moved":1`) }

func clientsNoticeNoMove(t *testing.T, b backend) {
	f, s3 := startOnS3(t, b, "sts")
	f.addNative("n", "m")
	place := f.create("orders")
	maker, reader := asking(f.As("maker")), asking(f.As("reader"))
	w := &writer{client: maker, route: f.table("orders")}
	var clients sync.WaitGroup
	var rounds [2]atomic.Int64
	var stop atomic.Bool
	for i, round := range []func(){
		func() {
			w.head++
			reply := maker.Post(w.route, bt.Append("main", w.head-1, w.head, w.head))
			assert.Equal(t, 200, reply.Status, reply.Body)
		},
		func() {
			reply := reader.Get(w.route)
			assert.Equal(t, 200, reply.Status, reply.Body)
		},
	} {
		clients.Go(func() {
			for ; !stop.Load(); rounds[i].Add(1) {
				round()
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	defer clients.Wait()
	defer stop.Store(true)
	for _, hop := range []string{"cn", "nm", "mc", "cn"} {
		f.moveWhole(hop[:1]+".DB.orders", hop[1:]+".DB.orders")
		commits, loads := rounds[0].Load(), rounds[1].Load()
		require.Eventually(t, func() bool { return rounds[0].Load() > commits+1 && rounds[1].Load() > loads+1 }, time.Minute, time.Millisecond)
		require.Equal(t, []string{"orders"}, reader.Get(f.ns+"/tables").Want(200).Strings("identifiers.#.name"))
	}
	stop.Store(true)
	clients.Wait()

	w.check(t, f.Root.Get(f.inNative("orders")))
	loaded := reader.Get(w.route).Want(200)
	require.Contains(t, s3.policyOf(t, loaded), scopeOf(place))
	require.NotContains(t, s3.policyOf(t, loaded), "PutObject")
	reader.Get("/api/catalog/" + loaded.Get(`config.client\.refresh-credentials-endpoint`).Str).Want(200)
	reader.Post(w.route, update(setProperty("k", "v"))).Want(403)
	reader.Get(f.inNative("orders")).Want(403)
}

func aNamespaceMoves(t *testing.T, b backend) {
	f := start(t, b)
	f.config += fmt.Sprintf("  n:\n    storage: {warehouse: %q}\n    roles: {r: {members: [guests], grants: [{privileges: [TABLE_READ_DATA]}]}}\n", f.warehouse)
	f.Apply(f.config)
	f.create("orders")
	f.create("taken")
	f.create("outside", at(strings.TrimSuffix(f.warehouse, "wh")+"external/t"))
	f.Root.Post(f.ns+"/views", bt.View("v")).Want(200)
	f.Root.CreateNamespace("n", "new")
	f.Root.Post("n/namespaces/new/tables", bt.Table("taken")).Want(200)
	before := f.Root.Get(f.table("orders")).Want(200)
	f.startMove(f.As("maker"), "c.DB", "n.new", false).Want(403)
	f.startMove(f.Root, "c.DB", "c.other", false).Want(400)
	f.startMove(f.Root, "c.DB.absent", "n.new.t", false).Want(404)

	dry := f.awaitMove("c", f.startMove(f.Root, "c.DB", "n.new", true).Want(200).Get("id").Str)
	require.Contains(t, dry.Get(`access.#(who=="guest")#|#(gains==true).privileges`).Raw, "TABLE_READ_DATA")
	require.Contains(t, dry.Get(`access.#(who=="reader")#|#(gains==false).privileges`).Raw, "TABLE_READ_DATA")
	f.Root.Get("n/namespaces/new/tables/orders").Want(404)
	for _, report := range []*bt.Reply{dry, f.move("c.DB", "n.new")} {
		report.Want(200, `"moved":2`, "is in use", "outside the allowed locations")
		require.Equal(t, []string{"outside", "taken"}, report.Strings("problems.#.object.name"))
	}
	require.Equal(t, before.Get("metadata").Raw, f.Root.Get("n/namespaces/new/tables/orders").Want(200).Get("metadata").Raw)
	f.As("maker").Get(f.ns + "/views/v").Want(200)
	require.Equal(t, []string{"orders", "outside", "taken"}, f.Root.Get(f.ns+"/tables").Strings("identifiers.#.name"))
	f.Root.Post(f.ns+"/tables", bt.Table("orders")).Want(409)
	f.Root.Post(f.table("orders")+"/unregister", nil).Want(400, "has been moved")
	f.Root.Post(f.ns+"/register", map[string]string{"name": "copy", "metadata-location": before.Get("metadata-location").Str}).Want(403, "icebroker move")

	f.As("maker").Delete(ownAPI + "c/forwards").Want(403)
	require.Equal(t, []string{"orders"}, f.Root.Delete(ownAPI+"c/forwards?level="+f.db+"&level=orders").Want(200).Strings("forwards.#.from.name"))
	f.Root.Get(f.table("orders")).Want(404)
	f.Root.Get(f.ns + "/views/v").Want(200)
}

func TestAForwardLeadsOnlyToTheTableThatMoved(t *testing.T) {
	f := start(t, native)
	f.addNative("n")
	guest, maker := f.As("guest"), f.As("maker")
	for _, name := range []string{"t", "dropped"} {
		f.create(name)
		f.grantThroughAPI(name)
		f.moveWhole("c.DB."+name, "n.DB."+name)
		guest.Get(f.table(name)).Want(200)
	}
	f.Root.Delete(f.ns).Want(409, "moved tables")
	f.Root.Post("n/tables/rename", bt.Rename([]string{f.db}, "t", "away")).Want(204)
	f.Root.Post("n"+f.ns[1:]+"/tables", bt.Table("t")).Want(200)
	guest.Get(f.table("t")).Want(404)
	maker.Post(f.table("t"), update(setProperty("k", "v"))).Want(404)
	maker.Delete(f.table("t")).Want(404)
	maker.Post(f.ns+"/tables", bt.Table("t")).Want(200)
	guest.Get(f.table("t")).Want(404)

	maker.Delete(f.table("dropped") + withPurge).Want(204)
	f.Root.Get(f.inNative("dropped")).Want(404)
	require.Equal(t, []string{"t"}, maker.Get(f.ns+"/tables").Strings("identifiers.#.name"))
	f.Root.Post(ownAPI+"n/undrop", f.dropped("dropped")).Want(200)
	guest.Get(f.table("dropped")).Want(200)
}

// aForwardIsRenamed swaps in a new table as dbt does, with no rights at the destination.
func aForwardIsRenamed(t *testing.T, b backend) {
	f := start(t, b)
	f.addNative("n")
	guest, maker := f.As("guest"), f.As("maker")
	f.create("t")
	f.create("u")
	f.grantThroughAPI("t")
	uuid := f.Root.Get(f.table("t")).Want(200).Get("metadata.table-uuid").Str
	f.move("c.DB", "n.DB").Want(200, `"moved":2`)
	f.create("t_tmp")

	f.rename(guest, "t", "t_backup").Want(403)
	f.rename(maker, "t", "t_tmp").Want(409)
	f.rename(maker, "t", "u").Want(409)
	maker.Post("c/views/rename", bt.Rename([]string{f.db}, "t", "v")).Want(404)
	f.rename(maker, "u", "w").Want(204)
	f.rename(maker, "t", "t_backup").Want(204)
	maker.Get(f.table("t")).Want(404)
	f.rename(maker, "t_tmp", "t").Want(204)
	require.Equal(t, []string{"t", "t_backup", "w"}, maker.Get(f.ns+"/tables").Want(200).Strings("identifiers.#.name"))
	guest.Get(f.table("t_backup")).Want(200, uuid)
	guest.Get(f.table("t")).Want(404)
	maker.Post(f.table("t_backup"), update(setProperty("k", "v"))).Want(200)
	f.Root.Get(f.inNative("t")).Want(200, uuid, `"k":"v"`)
}

func TestADropThroughAForwardIsUndoneUnderTheOldName(t *testing.T) {
	f := start(t, native)
	f.addNative("n")
	guest, maker := f.As("guest"), f.As("maker")
	place := f.create("t")
	f.grantThroughAPI("t")
	f.moveWhole("c.DB.t", "n.DB.new")
	maker.Delete(f.table("t") + withPurge).Want(204)

	require.Equal(t, []string{"t"}, f.listDropped(maker).Strings("dropped.#.name"))
	require.Empty(t, f.listDropped(guest).Strings("dropped"))
	f.undrop(guest, "t").Want(403)
	f.grantToGuests(f.onNamespace(), "TABLE_CREATE")
	f.undrop(guest, "t").Want(404)
	f.undrop(maker, "t", f.as("other")).Want(400, "under its own name")
	f.undrop(maker, "t").Want(200)
	guest.Get(f.table("t")).Want(200)
	f.Root.Get(f.inNative("new")).Want(200)
	require.Empty(t, f.listDropped(maker).Strings("dropped"))

	maker.Delete(f.table("t")).Want(204)
	guest.Post(ownAPI+"c/purge", f.dropped("t")).Want(403)
	maker.Post(ownAPI+"c/purge", f.dropped("t")).Want(200)
	require.Eventually(t, func() bool {
		left, _ := filepath.Glob(strings.TrimPrefix(place, "file://") + "/metadata/*")
		return len(left) == 0
	}, time.Minute, 5*time.Millisecond)
	f.undrop(maker, "t").Want(404)
}

func TestADroppedForwardsGrantsDoNotPassToADirectWritersTable(t *testing.T) {
	f := start(t, remote)
	f.addNative("n")
	f.create("t")
	f.grantThroughAPI("t")
	f.moveWhole("c.DB.t", "n.DB.t")
	f.Root.Delete(f.table("t")).Want(204)
	f.upstream.Root.Post("lake/namespaces/"+f.db+"/tables", bt.Table("t")).Want(200)
	f.As("guest").Get(f.table("t")).Want(403)
	f.As("maker").Get(f.table("t")).Want(200)
}

func TestAnUndropThroughAForwardDoesNotHideADirectWritersTable(t *testing.T) {
	f := start(t, remote)
	f.addNative("n")
	f.create("t")
	f.moveWhole("c.DB.t", "n.DB.t")
	f.Root.Delete(f.table("t")).Want(204)
	const uuid = "metadata.table-uuid"
	successor := f.upstream.Root.Post("lake/namespaces/"+f.db+"/tables", bt.Table("t")).Want(200).Get(uuid).Str
	f.undrop(f.Root, "t").Want(404)
	f.Root.Post(ownAPI+"n/undrop", f.dropped("t")).Want(200)
	require.Equal(t, successor, f.Root.Get(f.table("t")).Want(200).Get(uuid).Str)
}

func TestAWholeCatalogMoves(t *testing.T) {
	f := start(t, native)
	f.addNative("n")
	f.create("t")
	f.Root.CreateNamespace("c", f.db, "inner")
	f.Root.Post(f.ns+"%1Finner/tables", bt.Table("deep")).Want(200)
	f.startMove(f.Root, "c", "n.DB", false).Want(400)
	f.Apply(f.config + "  m:\n    mounts: {all: {catalog: c}}\n")
	f.startMove(f.Root, "m", "n", false).Want(400, "mounts")
	f.move("c", "n").Want(200, `"moved":2`, `"skipped":0`)
	f.Root.Get("n" + f.ns[1:] + "%1Finner/tables/deep").Want(200)
	require.Empty(t, f.heldBy("c"))
}

// Polaris deletes the metadata file of a view that is dropped, and a move can give up a view in no other way.
func TestAMovedViewOutlivesItsSourcesFile(t *testing.T) {
	f := start(t, remote)
	f.addNative("n")
	before := f.Root.Post(f.ns+"/views", bt.View("v")).Want(200)
	f.moveWhole("c.DB.v", "n.DB.v")
	require.NoError(t, os.Remove(strings.TrimPrefix(before.Get("metadata-location").Str, "file://")))
	f.Restart()
	require.Equal(t, before.Get("metadata").Raw, f.Root.Get(f.ns+"/views/v").Want(200).Get("metadata").Raw)
}

func TestAMoveCarriesATablesDoubts(t *testing.T) {
	f, s3 := startOnS3(t, remote, "sts")
	f.addNative("n")
	maker, former := asking(f.As("maker")), f.create("t")
	maker.Post(f.table("t"), update(`{"action":"set-location",`+at(f.namespaceLocation()+"/t")+`}`)).Want(200)
	maker.Get(f.table("t")).Want(200)
	f.upstream.Root.Post("lake/namespaces/"+f.db+"/tables/t", update(setProperty("write.data.path", f.warehouse+"/claimed"))).Want(200)
	f.moveWhole("c.DB.t", "n.DB.t")
	maker.Get(f.table("t")).Want(403, "icebroker adopt")
	maker.Post(f.table("t"), update(`{"action":"remove-properties","removals":["write.data.path"]}`)).Want(200)
	policy := s3.policyOf(t, maker.Get(f.table("t")).Want(200))
	require.Contains(t, policy, scopeOf(former))
	require.NotContains(t, policy, "claimed")

	f.down.Store(true)
	maker.Get(f.table("t")).Want(200)
	maker.Post(f.table("t"), update(setProperty("k", "v"))).Want(200)
}
