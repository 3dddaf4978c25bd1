package broker_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/model"
)

const (
	ownAPI      = "/api/icebroker/v1/catalogs/"
	withPurge   = "?purgeRequested=true"
	pastKeeping = 7*24*time.Hour + time.Minute
)

// purgeAtOnce turns off the keeping of dropped tables.
func (f *fixture) purgeAtOnce() {
	f.config = strings.Replace(f.config, "    roles:\n", "    keep-dropped: 0s\n    roles:\n", 1)
	f.Apply(f.config)
}

func (f *fixture) ident(name string) model.Ident {
	return model.Ident{Namespace: model.Namespace{f.db}, Name: name}
}

// dropped is the body of a request to undrop or purge. Each of more is a further JSON member.
func (f *fixture) dropped(name string, more ...string) string {
	return "{" + strings.Join(append(more, fmt.Sprintf(`"namespace":[%q],"name":%q`, f.db, name)), ",") + "}"
}

func (f *fixture) as(name string) string { return `"as":` + f.dropped(name) }

func (f *fixture) undrop(c *bt.Client, name string, more ...string) *bt.Reply {
	return c.Post(ownAPI+"c/undrop", f.dropped(name, more...))
}

func (f *fixture) listDropped(c *bt.Client) *bt.Reply {
	return c.Get(ownAPI + "c/dropped?namespace=" + f.db).Want(200)
}

func (f *fixture) metadataFile(name string) string {
	return f.Root.Get(f.table(name)).Want(200).Get("metadata-location").Str
}

func (f *fixture) grantToGuests(on map[string]any, privileges ...string) {
	for _, privilege := range privileges {
		on["privilege"] = privilege
		f.Root.Do("PUT", "/api/management/v1/catalogs/c/catalog-roles/guests/grants", map[string]any{"grant": on}).Want(201)
	}
}

func (f *fixture) onTable(name string) map[string]any {
	return map[string]any{"type": "table", "namespace": []string{f.db}, "tableName": name}
}

func (f *fixture) onNamespace() map[string]any {
	return map[string]any{"type": "namespace", "namespace": []string{f.db}}
}

func undropRestoresTheLastState(t *testing.T, b backend) {
	f := start(t, b)
	maker, guest := f.As("maker"), f.As("guest")
	f.create("t")
	f.grantThroughAPI("t")
	f.Root.Post(polaris+f.ns+"/policies", `{"name":"p","type":"system.data-compaction","content":"{\"enable\":true}"}`).Want(200)
	f.Root.Do("PUT", polaris+f.ns+"/policies/p/mappings", fmt.Sprintf(`{"target":{"type":"table-like","path":[%q,"t"]}}`, f.db)).Want(204)
	last := f.Root.Post(f.table("t"), bt.Append("main", 0, 1, 1)).Want(200)
	maker.Delete(f.table("t") + withPurge).Want(204)

	listed := f.listDropped(maker).Get("dropped.0")
	require.Equal(t, "maker", listed.Get("dropped-by").Str)
	require.WithinDuration(t, listed.Get("dropped").Time().Add(7*24*time.Hour), listed.Get("until").Time(), time.Minute)
	require.True(t, listed.Get("purge").Bool())
	require.Empty(t, f.listDropped(f.As("reader")).Strings("dropped"))
	f.undrop(f.As("reader"), "t").Want(403)

	f.create("t")
	guest.Get(f.table("t")).Want(403)
	f.undrop(maker, "t").Want(409, "--as")
	f.Root.Delete(f.table("t")).Want(204)
	f.undrop(maker, "t").Want(400, "more than once")
	f.sweepAfter(6 * 24 * time.Hour)
	f.Restart()

	f.undrop(maker, "t", `"uuid":`+last.Get("metadata.table-uuid").Raw, f.as("back")).Want(200)
	require.Equal(t, last.Get("metadata-location").Str, guest.Get(f.table("back")).Want(200).Get("metadata-location").Str)
	f.Root.Get(polaris+"c/applicable-policies?target-name=back&namespace="+f.db).Want(200, "system.data-compaction")
	f.undrop(maker, "t").Want(200)
	guest.Get(f.table("t")).Want(404)
	require.Empty(t, f.listDropped(f.Root).Strings("dropped"))
	f.sweepAfter(pastKeeping)
	f.awaitPurges()
	require.FileExists(t, localPath(last.Get("metadata-location").Str))

	f.Root.Post(f.ns+"/views", bt.View("v")).Want(200)
	maker.Delete(f.ns + "/views/v").Want(204)
	f.undrop(maker, "v", `"type":"view"`).Want(200)
	maker.Get(f.ns + "/views/v").Want(200)
}

func aPurgeWaits(t *testing.T, b backend) {
	f := start(t, b)
	files := map[string]string{}
	for name, query := range map[string]string{"waits": withPurge, "erased": "", "forgotten": "", "registered": withPurge, "lost": ""} {
		f.create(name)
		files[name] = f.metadataFile(name)
		f.Root.Delete(f.table(name) + query).Want(204)
	}
	f.Root.Post(f.ns+"/register", map[string]string{"name": "again", "metadata-location": files["registered"]}).Want(200)
	f.Root.Post(f.table("again")+"/unregister", nil).Want(200)
	f.As("reader").Post(ownAPI+"c/purge", f.dropped("erased")).Want(404)
	f.As("maker").Post(ownAPI+"c/purge", f.dropped("erased")).Want(200)
	f.undrop(f.Root, "erased").Want(404)
	require.NoError(t, os.Remove(localPath(files["lost"])))
	f.undrop(f.Root, "lost").Want(422, "are gone")
	f.Root.Get(f.table("lost")).Want(404)
	f.sweepAfter(6 * 24 * time.Hour)
	f.awaitPurges()
	require.NoFileExists(t, localPath(files["erased"]))
	require.FileExists(t, localPath(files["waits"]))
	require.ElementsMatch(t, []string{"waits", "forgotten", "lost"}, f.listDropped(f.Root).Strings("dropped.#.name"))

	f.sweepAfter(pastKeeping)
	f.awaitPurges()
	require.Empty(t, f.listDropped(f.Root).Strings("dropped"))
	require.NoFileExists(t, localPath(files["waits"]))
	require.FileExists(t, localPath(files["forgotten"]))
	require.FileExists(t, localPath(files["registered"]))
}

func aDroppedTableHoldsItsPlaces(t *testing.T, b backend) {
	f, s3 := startOnS3(t, b, "sts")
	place, shared := f.namespaceLocation()+"/t", `"properties":{"write.data.path":"`+f.warehouse+`/shared"}`
	maker, guest := asking(f.As("maker")), asking(f.As("guest"))
	maker.Post(f.ns+"/tables", bt.Table("t", at(place))).Want(200)
	old := f.metadataFile("t")
	maker.Delete(f.table("t") + withPurge).Want(204)
	f.Root.Post(f.ns+"/tables", bt.Table("other", at(place))).Want(403, "dropped")

	maker.Post(f.ns+"/tables", bt.Table("t", at(place))).Want(200, "access-key-id")
	successor := f.metadataFile("t")
	f.sweepAfter(pastKeeping)
	f.awaitPurges()
	require.False(t, s3.has(old))
	require.True(t, s3.has(successor))

	for _, name := range []string{"mine", "also", "secret"} {
		f.create(name, shared)
	}
	f.grantThroughAPI("mine")
	f.grantThroughAPI("also")
	f.Root.Delete(f.table("also")).Want(204)
	f.Root.Delete(f.table("secret")).Want(204)
	guest.Get(f.table("mine")).Want(403, "also holds files", "dropped")
	f.Root.Post(ownAPI+"c/purge", f.dropped("secret")).Want(200)
	guest.Get(f.table("mine")).Want(200, "access-key-id")
}

func TestADroppedTablesLocationNeedsNoCatalogWideRights(t *testing.T) {
	f, _ := startOnS3(t, native, "sts")
	maker := asking(f.As("maker"))
	apart, amongTables := f.warehouse+"/explicit/t", f.namespaceLocation()+"/custom"
	for name, place := range map[string]string{"apart": apart, "among": amongTables} {
		f.create(name, at(place))
		maker.Delete(f.table(name)).Want(204)
		maker.Post(f.ns+"/tables", bt.Table("other", at(place))).Want(403, "catalog-wide")
		maker.Post(f.ns+"/tables", bt.Table(name, at(place))).Want(200, "access-key-id")
	}

	f.rename(maker, "apart", "renamed").Want(204)
	maker.Post(f.ns+"/tables", bt.Table("apart", at(apart))).Want(403)
	f.rename(maker, "renamed", "apart").Want(204)

	// Once nothing is kept there, a directory among the namespace's tables is for the table that has its name.
	maker.Delete(f.table("apart")).Want(204)
	maker.Delete(f.table("among")).Want(204)
	f.sweepAfter(pastKeeping)
	maker.Post(f.ns+"/tables", bt.Table("among", at(amongTables))).Want(403, "catalog-wide")
	maker.Post(f.ns+"/tables", bt.Table("apart", at(apart))).Want(200, "access-key-id")
}

func TestUndropGivesItsCallerNoAccess(t *testing.T) {
	f := start(t, native)
	guest := f.As("guest")
	f.create("secret")
	f.Root.Delete(f.table("secret")).Want(204)
	f.grantToGuests(f.onNamespace(), "TABLE_CREATE")
	f.create("secret")
	f.grantToGuests(f.onTable("secret"), "TABLE_DROP", "TABLE_WRITE_DATA")
	f.undrop(guest, "secret", f.as("mine")).Want(404)
	guest.Post(ownAPI+"c/purge", f.dropped("secret")).Want(404)

	f.grantToGuests(f.onNamespace(), "TABLE_DROP")
	guest.Post(ownAPI+"c/purge", f.dropped("secret")).Want(403, "TABLE_WRITE_DATA")
	f.Root.CreateNamespace("c", "sandbox")
	f.grantToGuests(map[string]any{"type": "namespace", "namespace": []string{"sandbox"}}, "TABLE_CREATE", "TABLE_READ_DATA")
	f.undrop(guest, "secret", `"as":{"namespace":["sandbox"],"name":"t"}`).Want(403, "would give it")
	f.undrop(guest, "secret", f.as("mine")).Want(200)
	guest.Get(f.table("mine")).Want(403)
}

func TestRivalUndropsNeverForkATable(t *testing.T) {
	f := start(t, native)
	for round := range 10 {
		name := fmt.Sprint("t", round)
		f.create(name)
		file := f.metadataFile(name)
		f.Root.Delete(f.table(name) + withPurge).Want(204)
		statuses := make(chan int)
		for _, rival := range []func() *bt.Reply{
			func() *bt.Reply { return f.undrop(f.Root, name) },
			func() *bt.Reply { return f.undrop(f.Root, name, f.as(name+"_a")) },
			func() *bt.Reply {
				return f.Root.Post(f.ns+"/register", map[string]string{"name": name + "_b", "metadata-location": file})
			},
		} {
			go func() { statuses <- rival().Status }()
		}
		won := 0
		for range 3 {
			if <-statuses == 200 {
				won++
			}
		}
		if won == 0 {
			f.undrop(f.Root, name).Want(200)
		}
		require.LessOrEqual(t, won, 1)
	}
}

func TestProtectedObjectsStay(t *testing.T) {
	f := start(t, native)
	f.Apply(f.config + "    protected: [{namespace: finance}, {namespace: " + f.db + ", table: ledger}]\n")
	f.create("ledger")
	f.create("free")
	f.Root.CreateNamespace("c", "finance")
	f.Root.CreateNamespace("c", "finance", "eu")
	f.Root.Post("c/namespaces/finance/views", bt.View("v")).Want(200)
	for _, route := range []string{f.table("ledger"), f.table("ledger") + withPurge, "c/namespaces/finance/views/v", "c/namespaces/finance%1Feu"} {
		f.Root.Delete(route).Want(403, "protected")
	}
	f.Root.Post(f.table("ledger")+"/unregister", nil).Want(403, "protected")
	f.Root.Post(f.ns+"/register", map[string]any{"name": "ledger", "metadata-location": f.metadataFile("ledger"), "overwrite": true}).Want(403, "protected")
	f.rename(f.Root, "ledger", "loose").Want(403, "protected")
	f.Root.Post(f.table("ledger"), bt.Append("main", 0, 1, 1)).Want(200)

	file := f.metadataFile("free")
	f.Root.Delete(f.table("free") + withPurge).Want(204)
	f.Apply(f.config + "    protected: [{}]\n")
	f.Root.Post(ownAPI+"c/purge", f.dropped("free")).Want(403, "protected")
	f.sweepAfter(pastKeeping)
	f.awaitPurges()
	require.FileExists(t, localPath(file))
}
