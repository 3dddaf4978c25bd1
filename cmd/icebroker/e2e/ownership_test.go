//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

var ownershipReplicas = testenv.Shared(func(t testenv.T) [2]broker { return startReplicas(t, "ownership.yaml") })

// A database is one that a direct writer has made in the metastore, behind two replicas of testdata/ownership.yaml.
type database struct {
	t              *testing.T
	name, location string
	direct         pyiceberg
	one, other     broker
}

func newDatabase(t *testing.T, name string) database {
	return newDatabaseAt(t, name, "s3://warehouse/lake/"+name+".db")
}

func newDatabaseAt(t *testing.T, name, location string) database {
	replicas := ownershipReplicas(t)
	db := database{t, name, location, pyiceberg{t, metastoreClient(t, testenv.SharedMetastore(t))}, replicas[0], replicas[1]}
	db.direct.call("create_namespace", name, properties{"location": location})
	return db
}

// fill makes a table with one row directly, and returns its name and its data file.
func (db database) fill(name string, settings properties) (table, file string) {
	table = db.name + "." + name
	db.direct.call("create", table, settings)
	db.direct.call("append", table, row{1, name})
	return table, db.direct.call("data_files", table)[0]
}

// fillPlain makes a Hive table with one row, and returns its data file.
func (db database) fillPlain(name string) string {
	table := testenv.ParquetTable(db.name, name, db.location+"/"+name, "id bigint", "item string")
	require.NoError(db.t, testenv.SharedMetastore(db.t).Client(db.t).CreateTable(db.t.Context(), table))
	file := table.Sd.Location + "/000000_0"
	db.direct.call("write_parquet", file, row{1, name})
	return file
}

// works appends to a table through one replica and reads it through the other, with vended credentials alone.
func (db database) works(principal, table string, rows ...string) {
	db.t.Helper()
	db.one.pyiceberg(db.t, "lake", principal).call("append", table, row{9, "new"})
	db.other.pyiceberg(db.t, "lake", principal).expect(table, append(rows, "9 new")...)
}

func awaitDeletion(t *testing.T, file string) {
	t.Helper()
	directory := file[:strings.LastIndexByte(file, '/')]
	for deadline := time.Now().Add(2 * time.Minute); slices.Contains(filesIn(t, directory), file); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "%s is still there", file)
	}
}

// purge drops a table, and waits for the broker to delete its metadata file, which goes last.
func purge(t *testing.T, c *bt.Client, route string) {
	t.Helper()
	last := c.Get(route).Want(200).Get("metadata-location").Str
	c.Delete(route + "?purgeRequested=true").Want(204)
	awaitDeletion(t, last)
}

func commitOf(update string) string { return `{"requirements":[],"updates":[` + update + `]}` }

func settingProperty(key, value string) string {
	return commitOf(fmt.Sprintf(`{"action":"set-properties","updates":{%q:%q}}`, key, value))
}

func TestIntegrationOwnershipAfterADirectSwap(t *testing.T) {
	db := newDatabase(t, "swap")
	built, first := db.fill("rev__dbt_tmp", nil)
	db.works("team", built, "1 rev__dbt_tmp")
	db.direct.call("rename", built, "swap.rev")
	db.fill("rev__dbt_tmp", nil)
	require.Contains(t, first, "/rev__dbt_tmp/", "both tables have one directory")

	db.works("team", built, "1 rev__dbt_tmp")
	db.works("team", "swap.rev", "1 rev__dbt_tmp", "9 new")
	doomed := db.direct.call("data_files", built)
	purge(t, db.one.as(t, "team"), tablePath("lake", built))
	require.NotContains(t, filesIn(t, db.location), doomed[0])
	db.works("team", "swap.rev", "1 rev__dbt_tmp", "9 new", "9 new")
}

func TestIntegrationOwnershipOfFormerAndOutlyingPlaces(t *testing.T) {
	db := newDatabase(t, "history")
	_, neighbor := db.fill("neighbor", nil)
	const outside = "s3://warehouse/lake/outlying/"
	expires := func(t *testing.T, table, file string) {
		vended := vendedKeys(t, vending(db.other.as(t, "team")).Get(tablePath("lake", table)))
		require.False(t, vended.reads(neighbor))
		require.True(t, vended.deletes(file), "expiry must be able to delete %s", file)
	}
	in := func(t *testing.T) database {
		return database{t, db.name, db.location, pyiceberg{t, db.direct.settings}, db.one, db.other}
	}

	t.Run("a data path that was always elsewhere", func(t *testing.T) {
		db := in(t)
		table, file := db.fill("always", properties{"write.data.path": outside + "always"})
		db.other.pyiceberg(t, "lake", "team").expect(table, "1 always")
		db.one.as(t, "team").Post(tablePath("lake", table), settingProperty("owner", "ann")).Want(200)
		db.works("team", table, "1 always")
		expires(t, table, file)
	})
	for _, route := range []string{"unseen", "direct", "brokered"} {
		for _, change := range []string{"location", "data_path"} {
			t.Run("a new "+change+", "+route, func(t *testing.T) {
				db, name := in(t), change+"_"+route
				table, file := db.fill(name, properties{})
				rows, mover := []string{"1 " + name}, db.direct
				if route != "unseen" {
					db.works("team", table, rows...)
					rows = append(rows, "9 new")
				}
				if route == "brokered" {
					mover = db.one.pyiceberg(t, "lake", "etl")
				}
				if change == "location" {
					mover.call("set_location", table, outside+name)
				} else {
					mover.call("set_properties", table, properties{"write.data.path": outside + name})
				}
				mover.call("append", table, row{2, "moved"})
				db.works("team", table, append(rows, "2 moved")...)
				require.NotEmpty(t, filesIn(t, outside+name))
				expires(t, table, file)
			})
		}
	}
	for _, route := range []string{"unseen", "direct"} {
		t.Run("added files, "+route, func(t *testing.T) {
			db, source := in(t), "source_"+route
			file := db.fillPlain(source)
			table, _ := db.fill("added_"+route, nil)
			rows := []string{"1 added_" + route}
			if route != "unseen" {
				db.works("team", table, rows...)
				rows = append(rows, "9 new")
			}
			db.direct.call("add_files", table, file)
			db.works("team", table, append(rows, "1 "+source)...)
			require.False(t, vendedKeys(t, vending(db.one.as(t, "team")).Get(tablePath("lake", table))).deletes(file))
			purge(t, db.one.as(t, "team"), tablePath("lake", table))
			require.Equal(t, []string{file}, filesIn(t, db.location+"/"+source), "the Hive table still needs it")
		})
	}
}

func TestIntegrationOwnershipRefusesNothingWhereNothingIsVended(t *testing.T) {
	db := newDatabaseAt(t, "unvended", "s3://warehouse/unvended/db")
	py := db.one.pyiceberg(t, "unvended", "etl")
	py.settings = merged(py.settings, testenv.SharedMinIO(t).Properties())
	for _, table := range []string{"unvended.a", "unvended.b"} {
		py.call("create", table, properties{"write.data.path": "s3://warehouse/unvended/shared"})
		py.call("append", table, row{1, table})
	}
	purge(t, db.other.as(t, "etl"), tablePath("unvended", "unvended.a"))
	py.expect("unvended.b", "1 unvended.b")
	require.Len(t, filesIn(t, "s3://warehouse/unvended/shared"), 1)
}

func TestIntegrationOwnershipOfADroppedTablesLocation(t *testing.T) {
	db := newDatabase(t, "again")
	const place = "s3://warehouse/lake/explicit/again"
	py := db.one.pyiceberg(t, "lake", "etl")
	db.direct.call("create_at", "again.t", place)
	for _, dropper := range []pyiceberg{py, db.direct, py} {
		db.works("etl", "again.t")
		dropper.call("drop", "again.t")
		py.call("create_at", "again.t", place)
	}
}

func restCatalog(uri, path string) string {
	return `
principals:
  etl: {secret: etl-secret-for-tests, roles: [engineers]}
catalogs:
  c:
    connection: {type: rest, uri: "` + uri + `", timeout: 2m}
    storage: {warehouse: "s3://warehouse/` + path + `", endpoint: "${S3_ENDPOINT}", region: us-east-1, path-style-access: true,
      access-key-id: "${S3_KEY}", secret-access-key: "${S3_SECRET}", vending: {provider: sts}}
    roles:
      engineers: {members: [engineers], grants: [{namespace: [spellings], privileges: [CATALOG_MANAGE_CONTENT]}]}
`
}

// behindREST has a direct writer make spellings.orders, and returns a client of a broker in front of that upstream.
func behindREST(t *testing.T, uri, path string) pyiceberg {
	direct := pyiceberg{t, merged(testenv.SharedMinIO(t).Properties(), properties{"type": "rest", "uri": uri})}
	direct.call("create_namespace", "spellings")
	direct.call("create", "spellings.orders")
	return startBroker(t, restCatalog(uri, path)).pyiceberg(t, "c", "etl")
}

func TestIntegrationOwnershipUnderAnotherCase(t *testing.T) {
	target, err := url.Parse(sharedReference(t).URI)
	require.NoError(t, err)
	folding := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.URL.Path, r.Out.URL.RawPath = strings.ToLower(r.Out.URL.Path), strings.ToLower(r.Out.URL.RawPath)
	}})
	defer folding.Close()
	py := behindREST(t, folding.URL, "rest")
	py.call("append", "spellings.ORDERS", row{1, "anvil"})
	py.call("append", "spellings.orders", row{2, "bolt"})
	py.expect("spellings.ORDERS", "1 anvil", "2 bolt")
	py.expect("spellings.orders", "1 anvil", "2 bolt")
}

func TestIntegrationOwnershipUnderABranchsName(t *testing.T) {
	py := behindREST(t, testenv.SharedNessie(t).Origin+"/iceberg/main", "nessie")
	py.refuse("NoSuchTableError", "scan", "spellings.orders@main") // a catalog serves one branch
	py.call("append", "spellings.orders", row{1, "anvil"})
	py.expect("spellings.orders", "1 anvil")
}

func TestIntegrationOwnershipDeniesTomorrowsDirectories(t *testing.T) {
	for _, c := range []struct{ name, location, wanted, victim, victimLocation string }{
		{"grab", "s3://warehouse/lake/grab.db", "s3://warehouse/lake/grab.db/payroll", "grab", ""},
		{"grab_top", "s3://warehouse/lake", "s3://warehouse/lake/hr.db", "hr", "s3://warehouse/lake/hr.db"},
	} {
		t.Run(c.name, func(t *testing.T) {
			db := newDatabaseAt(t, c.name, c.location)
			table, own := db.fill("mine", nil)
			writer, route := vending(db.one.as(t, "writer")), tablePath("lake", table)
			writer.Post(route, settingProperty("owner", "me")).Want(200)
			writer.Post(route, settingProperty("write.data.path", c.wanted)).Want(403, "catalog-wide")
			writer.Post(route, commitOf(`{"action":"set-location","location":"`+c.wanted+`"}`)).Want(403)
			if c.victim != c.name {
				db = newDatabaseAt(t, c.victim, c.victimLocation)
			}
			payroll := db.fillPlain("payroll")
			vended := vendedKeys(t, writer.Get(route))
			require.True(t, vended.reads(own))
			require.False(t, vended.reads(payroll))
			require.False(t, vended.deletes(payroll))
		})
	}
}

func TestIntegrationOwnershipOfARegisteredCopy(t *testing.T) {
	db := newDatabase(t, "original")
	table, _ := db.fill("t", nil)
	etl := db.one.as(t, "etl")
	tenant := (&bt.Client{T: t, URL: db.other.URL, Header: http.Header{"Polaris-Realm": {"tenant"}}}).SignIn("root", testenv.RootSecret)
	file := etl.Get(tablePath("lake", table)).Want(200).Get("metadata-location").Str
	request := map[string]string{"name": "copy", "metadata-location": file}
	etl.CreateNamespace("copies", "original")
	tenant.CreateNamespace("copies", "original")
	for _, catalog := range []string{"lake", "twin", "copies"} {
		etl.Post(catalog+"/namespaces/original/register", request).Want(403, "which is live", "original.t")
	}
	require.NotContains(t, tenant.Post("copies/namespaces/original/register", request).Want(403, "which is live").Body, "original.t")

	// The broker cannot keep a direct writer from making a copy.
	db.direct.call("register", "original.copy", file)
	before, route := filesIn(t, db.location), tablePath("lake", "original.copy")
	etl.Post(route, settingProperty("write.metadata.previous-versions-max", "1")).Want(200)
	second := etl.Post(route, settingProperty("write.metadata.delete-after-commit.enabled", "true")).Want(200).Get("metadata-location").Str
	for _, owner := range []string{"ann", "bob"} {
		etl.Post(route, settingProperty("owner", owner)).Want(200)
	}
	awaitDeletion(t, second)
	purge(t, etl, route)
	require.Subset(t, filesIn(t, db.location), before)
	db.works("etl", table, "1 t")
}

func TestIntegrationOwnershipOfASharedDataPath(t *testing.T) {
	db := newDatabase(t, "sharing")
	shared := properties{"write.data.path": "s3://warehouse/lake/pool"}
	mine, _ := db.fill("mine", shared)
	theirs, secret := db.fill("theirs", shared)
	reader, route := vending(db.other.as(t, "writer")), tablePath("lake", mine)
	require.NotContains(t, reader.Get(route).Want(403, "also holds files of").Body, "theirs")
	db.works("etl", mine, "1 mine")
	db.works("etl", theirs, "1 theirs")

	// A new data path does not take the old files out of the shared one.
	etl := db.one.pyiceberg(t, "lake", "etl")
	for _, table := range []string{theirs, mine} {
		etl.call("set_properties", table, properties{"write.data.path": db.location + "/" + table[len("sharing."):] + "/data"})
		if loaded := reader.Get(route); loaded.Status != http.StatusForbidden {
			require.False(t, vendedKeys(t, loaded).reads(secret))
		}
	}
	etl.expect(theirs, "1 theirs", "9 new")
}

func TestIntegrationOwnershipWithTwoCatalogsOnOneMetastore(t *testing.T) {
	db := newDatabase(t, "forgery")
	mine, own := db.fill("mine", nil)
	victim, secret := db.fill("victim", nil)
	payroll := db.fillPlain("payroll")
	etl := db.one.as(t, "etl")
	victimsFile := etl.Get(tablePath("lake", victim)).Want(200).Get("metadata").Raw

	loaded := vending(db.one.as(t, "writer")).Get(tablePath("lake", mine))
	vended, file, honest := vendedKeys(t, loaded), loaded.Get("metadata-location").Str, loaded.Get("metadata").Raw
	pointing := func(at string) string {
		return strings.Replace(honest, `"`+db.location+`/mine"`, `"`+db.location+"/"+at+`"`, 1)
	}
	entry, err := testenv.SharedMetastore(t).Client(t).GetTable(t.Context(), db.name, "mine")
	require.NoError(t, err)
	for i, forged := range []string{pointing("victim"), pointing("payroll"), victimsFile, honest} {
		require.True(t, vended.writes(file, forged))
		// Replicas keep a file for as long as the metastore's entry is untouched.
		entry.Parameters["transient_lastDdlTime"] = fmt.Sprint(1000 + i)
		entry.Parameters["previous_metadata_location"] = fmt.Sprint(file, i)
		require.NoError(t, testenv.SharedMetastore(t).Client(t).AlterTable(t.Context(), db.name, "mine", entry))
		for _, catalog := range []string{"twin", "lake"} {
			writer, route := db.other.as(t, "writer"), tablePath(catalog, mine)
			require.JSONEq(t, forged, writer.Get(route).Want(200).Get("metadata").Raw)
			if loaded := vending(writer).Get(route); forged == honest || loaded.Status != http.StatusForbidden {
				vended := vendedKeys(t, loaded)
				require.True(t, vended.reads(own))
				require.False(t, vended.reads(secret) || vended.reads(payroll), "forgery %d in %s", i, catalog)
			}
		}
	}

	db.other.pyiceberg(t, "twin", "etl").expect(victim, "1 victim")
	db.works("etl", victim, "1 victim")
	purge(t, etl, tablePath("twin", victim))
	require.Empty(t, filesIn(t, db.location+"/victim"))
}

func TestIntegrationOwnershipOutlastsADeletedCatalog(t *testing.T) {
	db := newDatabase(t, "leaving")
	table, _ := db.fill("t", nil)
	target, err := url.Parse(testenv.SharedMinIO(t).Endpoint)
	require.NoError(t, err)
	var catalogDeleted atomic.Bool
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete && !catalogDeleted.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer storage.Close()
	b := startBroker(t, "")
	root := (&bt.Client{T: t, URL: b.URL, Header: http.Header{}}).SignIn("root", testenv.RootSecret)
	apply := func(file string, flags ...string) {
		path := testenv.WriteFile(t, t.TempDir(), "team.yaml", "owner: team\n"+file)
		b.Client(t, "root", testenv.RootSecret, append([]string{"apply", "-f", path}, flags...)...).Run(t)
	}
	apply(fmt.Sprintf(`catalogs:
  c:
    connection: {type: hive, uri: %q}
    keep-dropped: 0s
    storage: {warehouse: %q, endpoint: %q, region: us-east-1, path-style-access: true, access-key-id: "${S3_KEY}", secret-access-key: "${S3_SECRET}"}
`, testenv.SharedMetastore(t).URI, db.location, storage.URL))

	last := root.Get(tablePath("c", table)).Want(200).Get("metadata-location").Str
	root.Delete(tablePath("c", table) + "?purgeRequested=true").Want(204)
	apply("", "--prune")
	root.Get("/api/management/v1/catalogs/c").Want(404)
	catalogDeleted.Store(true)
	awaitDeletion(t, last)
	require.Empty(t, filesIn(t, db.location))
}
