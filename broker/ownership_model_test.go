//go:build integration

package broker_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/backends"
	"icebroker/backends/registry"
	bt "icebroker/broker/brokertest"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/internal/testenv"
)

// world is a metastore that the catalogs b and c both show, and a native catalog of another realm in the same bucket. The
// principal of each table name has every right on that name alone. The world knows which table needs which file.
type world struct {
	*fixture
	s3        *bucket
	random    *rand.Rand
	metastore *hms.ThriftHiveMetastoreClient
	tenant    *bt.Client
	users     map[string]*bt.Client
	tables    []*modelTable
	// dropped can still be brought back.
	dropped []*modelTable
	// strays are old files of no table.
	strays []string
	// imitated are the tables whose UUID a writer has put into another's metadata.
	imitated []*modelTable
	serial   int64
	steps    []string
}

type modelTable struct {
	name     string
	inTenant bool
	files    []string
	// directories are all that it has had.
	directories []string
	manifests   []iceberg.ManifestFile
	// forged says that its writer has overwritten its metadata, and so has no claim to be served.
	forged bool
	// isCopy marks a table that was registered directly, which need only read the files that it came with.
	isCopy bool
	// uuid is known once it is dropped, and droppedFrom is the catalog that keeps it.
	uuid, droppedFrom string
}

var modelNames = []string{"t0", "t1", "t2", "t3", "t4"}

func newWorld(t *testing.T, upstream *testenv.Metastore, seed uint64) *world {
	metastore := upstream.URI
	f, s3 := startOnS3(t, backend{"hive", func(*testing.T, *fixture) string { return `connection: {type: hive, uri: "` + metastore + `"}` }}, "sts")
	w := &world{fixture: f, s3: s3, metastore: upstream.Client(t), random: rand.New(rand.NewPCG(seed, 0)), users: map[string]*bt.Client{}}
	var principals, roles string
	for _, name := range modelNames {
		principals += fmt.Sprintf("  %[1]s: {secret: $SECRET, roles: [%[1]s]}\n", name)
		roles += fmt.Sprintf(`      %[1]s: {members: [%[1]s], grants: [{namespace: %[2]s, privileges: [TABLE_CREATE]},
        {namespace: %[2]s, table: %[1]s, privileges: [TABLE_FULL_METADATA, TABLE_WRITE_DATA]}]}`+"\n", name, f.db)
	}
	catalog := fmt.Sprintf("\n    connection: {type: hive, uri: %q}\n    storage: %s\n    roles:\n%s", metastore, f.storage, roles)
	f.RestartWith("principals:\n" + principals + "catalogs:\n  c:" + catalog + "  b:" + catalog +
		"realms:\n  tenant:\n    root-secret: $SECRET\n    catalogs: {c: {storage: " + f.storage + "}}\n")
	w.tenant = f.Anonymous().With("Polaris-Realm", "tenant").SignIn("root", bt.Secret)
	w.tenant.CreateNamespace("c", f.db)
	for _, name := range modelNames {
		w.users[name] = f.As(name)
	}
	w.strays = []string{f.namespaceLocation() + "/stray/part-0.parquet", f.warehouse + "/hr.db/people/part-0.parquet"}
	for _, file := range w.strays {
		s3.putAt(file, "rows", time.Now().Add(-time.Hour))
	}
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) note(format string, args ...any) {
	w.steps = append(w.steps, fmt.Sprintf(format, args...))
}

// direct reaches the metastore without any of the broker's rules.
func (w *world) direct() *registry.Catalog {
	catalog, err := w.Server().Broker.OpenCatalog(w.t.Context(), model.DefaultRealm, "c")
	require.NoError(w.t, err)
	return catalog
}

func (w *world) route(table *modelTable) string {
	if table.inTenant {
		return w.table(table.name)
	}
	return pick(w, "c", "b") + w.table(table.name)[1:]
}

func (w *world) admin(table *modelTable) *bt.Client {
	if table.inTenant {
		return w.tenant
	}
	return w.Root
}

func (w *world) freeName(inTenant bool) string {
	free := slices.DeleteFunc(slices.Clone(modelNames), func(name string) bool {
		return slices.ContainsFunc(w.tables, func(t *modelTable) bool { return t.name == name && t.inTenant == inTenant })
	})
	return pick(w, append(free, "")[:max(len(free), 1)]...)
}

// commitDirectly copies every location into the metastore's entry, changed or not, as Iceberg's HiveCatalog does.
func (w *world) commitDirectly(table *modelTable, body string) {
	commit, err := metadata.ParseCommit([]byte(body))
	require.NoError(w.t, err)
	_, err = w.direct().Backend.Commit(w.t.Context(), model.KindTable, w.ident(table.name), commit)
	require.NoError(w.t, err)
	state, err := w.direct().Inventoried.Load(w.t.Context(), model.KindTable, w.ident(table.name))
	require.NoError(w.t, err)
	entry, err := w.metastore.GetTable(w.t.Context(), w.db, table.name)
	require.NoError(w.t, err)
	entry.Sd.Location = state.Location
	for key, value := range state.Properties {
		if metadata.IsPathProperty(key) {
			entry.Parameters[key] = value
		}
	}
	require.NoError(w.t, w.metastore.AlterTable(w.t.Context(), w.db, table.name, entry))
}

// snapshot writes a manifest that names one data file, and a list of it and the table's earlier ones.
func (w *world) snapshot(table *modelTable, state gjson.Result, dataFile string) (commit string, files []string) {
	w.serial++
	id, directory := w.serial, state.Get("location").Str+"/metadata/"
	file, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, dataFile, iceberg.ParquetFile, nil, nil, nil, 1, 1)
	require.NoError(w.t, err)
	var manifest, list bytes.Buffer
	files = []string{dataFile, fmt.Sprint(directory, "m", id, ".avro"), fmt.Sprint(directory, "snap-", id, ".avro")}
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	_, err = iceberg.WriteManifest(files[1], &manifest, 2, *iceberg.UnpartitionedSpec, schema, id,
		[]iceberg.ManifestEntry{iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &id, &id, &id, file.Build())})
	require.NoError(w.t, err)
	table.manifests = append(slices.Clip(table.manifests), iceberg.NewManifestFile(2, files[1], int64(manifest.Len()), 0, id).SequenceNum(id, id).Build())
	require.NoError(w.t, iceberg.WriteManifestList(2, &list, id, nil, &id, 0, table.manifests))
	w.s3.put(files[1], manifest.String())
	w.s3.put(files[2], list.String())
	commit = bt.Append("main", max(state.Get("current-snapshot-id").Int(), 0), id, id)
	return strings.Replace(commit, fmt.Sprintf("file:///nowhere/snap-%d.avro", id), files[2], 1), files
}

func (w *world) appendTo(table *modelTable) {
	client, isDirect := asking(w.admin(table)), !table.inTenant && w.random.IntN(2) == 0
	if isDirect {
		client = w.Root
	}
	route := w.route(table)
	loaded := client.Get(route)
	if loaded.Status != 200 || table.forged {
		return
	}
	w.note("append to %s, directly: %t", route, isDirect)
	state := loaded.Get("metadata")
	dataFile := cmp.Or(state.Get(`properties.write\.data\.path`).Str, state.Get("location").Str+"/data") + "/" + uuid.NewString() + ".parquet"
	w.s3.put(dataFile, "rows")
	commit, files := w.snapshot(table, state, dataFile)
	if table.files = append(table.files, files...); isDirect {
		w.commitDirectly(table, commit)
	} else {
		client.Post(route, commit).Want(200)
	}
}

// somePlace returns a directory that is new, shared, another table's, a stray's, or that a table will get by default.
func (w *world) somePlace() string {
	base := w.namespaceLocation()
	places := []string{base + "/" + pick(w, modelNames...), base + "/stray", w.warehouse + "/hr.db", w.warehouse + "/shared", w.warehouse + "/new/" + uuid.NewString()}
	if len(w.tables) > 0 {
		places = append(places, pick(w, pick(w, w.tables...).directories...))
	}
	return pick(w, places...)
}

func (w *world) relocation(place string) string {
	return update(pick(w, `{"action":"set-location",`+at(place)+`}`, setProperty("write.data.path", place)))
}

func (w *world) createTable() {
	table := &modelTable{inTenant: w.random.IntN(5) == 0}
	if table.name = w.freeName(table.inTenant); table.name == "" {
		return
	}
	byName := w.namespaceLocation() + "/" + table.name
	if !table.inTenant && w.random.IntN(2) == 0 {
		w.note("create %s directly", table.name)
		_, err := w.direct().Backend.Create(w.t.Context(), model.KindTable, w.ident(table.name),
			backends.CreateRequest{Body: []byte(bt.Table(table.name)), Location: byName, UUID: uuid.NewString()})
		require.NoError(w.t, err)
		table.directories = []string{byName}
	} else {
		client, more := w.tenant, []string(nil)
		if !table.inTenant {
			client, more = w.users[table.name], pick(w, nil, []string{at(byName)}, []string{at(w.somePlace())})
		}
		reply := client.Post(strings.TrimSuffix(w.route(table), "/"+table.name), bt.Table(table.name, more...))
		if w.note("create %s %s in the tenant: %t: %d", table.name, more, table.inTenant, reply.Status); reply.Status == 403 && more != nil {
			return
		}
		table.directories = []string{reply.Want(200).Get("metadata.location").Str}
	}
	w.tables = append(w.tables, table)
	w.appendTo(table)
}

func (w *world) renameTable(table *modelTable) {
	name, isDirect := w.freeName(table.inTenant), !table.inTenant && w.random.IntN(2) == 0
	if name == "" {
		return
	}
	if w.note("rename %s to %s, in the tenant: %t, directly: %t", table.name, name, table.inTenant, isDirect); isDirect {
		require.NoError(w.t, w.direct().Backend.Rename(w.t.Context(), model.KindTable, w.ident(table.name), w.ident(name)))
	} else {
		w.admin(table).Post(w.route(table)[:1]+"/tables/rename", bt.Rename([]string{w.db}, table.name, name)).Want(204)
	}
	table.name = name
}

func (w *world) relocate(table *modelTable) {
	if table.inTenant || table.forged {
		return
	}
	place, by := w.somePlace(), pick(w, "directly", "by its user", "by root")
	if by != "by its user" {
		place = pick(w, w.warehouse+"/shared", w.warehouse+"/new/"+uuid.NewString())
	}
	body, route := w.relocation(place), w.route(table)
	if w.note("commit to %s %s: %s", route, by, body); by == "directly" {
		// A table that is both renamed and moved unseen cannot be told from a forgery, and needs adoption.
		asking(w.Root).Get(route)
		w.commitDirectly(table, body)
		// The metastore's record is proof only until the broker's next commit, so the broker has to see it first.
		asking(w.Root).Get(route)
	} else if reply := map[bool]*bt.Client{true: w.Root, false: w.users[table.name]}[by == "by root"].Post(route, body); reply.Status != 200 {
		reply.Want(403)
		return
	}
	table.directories = append(table.directories, place)
	w.appendTo(table)
}

func (w *world) registerAgain(table *modelTable) {
	file := w.admin(table).Get(w.route(table)).Want(200).Get("metadata-location").Str
	copied := &modelTable{isCopy: true, inTenant: w.random.IntN(2) == 0, files: slices.Clone(table.files), directories: slices.Clone(table.directories), manifests: table.manifests}
	if copied.name = w.freeName(copied.inTenant); copied.name == "" || table.forged {
		return
	}
	w.note("register %s as %s, in the tenant: %t", table.name, copied.name, copied.inTenant)
	w.admin(copied).Post(w.ns+"/register", map[string]string{"name": copied.name, "metadata-location": file}).Want(403, "which is live")
	// A copy under an imitator's former name would inherit the doubts about it, and own nothing until it is adopted.
	if copied.inTenant || table.inTenant || slices.Contains(w.imitated, table) {
		return
	}
	w.note("and directly, with a commit that forks it")
	_, err := w.direct().Backend.Register(w.t.Context(), model.KindTable, w.ident(copied.name), backends.RegisterRequest{MetadataLocation: file})
	require.NoError(w.t, err)
	w.commitDirectly(copied, update(setProperty("copy", uuid.NewString())))
	w.tables = append(w.tables, copied)
}

func (w *world) dropTable(table *modelTable) {
	how := pick(w, "", "?purgeRequested=true", "?purgeRequested=true", "directly")
	if w.note("drop %s, in the tenant: %t %s", table.name, table.inTenant, how); how == "directly" && !table.inTenant {
		require.NoError(w.t, w.direct().Backend.Drop(w.t.Context(), model.KindTable, w.ident(table.name), false))
	} else {
		route := w.route(table)
		table.uuid, table.droppedFrom = w.admin(table).Get(route).Want(200).Get("metadata.table-uuid").Str, route[:1]
		w.admin(table).Delete(route + strings.TrimPrefix(how, "directly")).Want(204)
		// A copy's drop replaces that of its original under the same name.
		w.dropped = append(slices.DeleteFunc(w.dropped, func(t *modelTable) bool {
			return t.name == table.name && t.uuid == table.uuid && t.droppedFrom == table.droppedFrom && t.inTenant == table.inTenant
		}), table)
	}
	w.tables = slices.DeleteFunc(w.tables, func(t *modelTable) bool { return t == table })
}

// endKeeping undrops or purges a dropped table.
func (w *world) endKeeping(table *modelTable) {
	name, body := w.freeName(table.inTenant), `"uuid":"`+table.uuid+`"`
	if name == "" || w.random.IntN(3) == 0 {
		w.note("purge %s, in the tenant: %t", table.name, table.inTenant)
		w.admin(table).Post(ownAPI+table.droppedFrom+"/purge", w.fixture.dropped(table.name, body)).Want(200)
		w.awaitPurges()
	} else {
		reply := w.admin(table).Post(ownAPI+table.droppedFrom+"/undrop", w.fixture.dropped(table.name, body, w.as(name)))
		w.note("undrop %s as %s, in the tenant: %t: %d", table.name, name, table.inTenant, reply.Status)
		hasTwin := slices.ContainsFunc(w.tables, func(t *modelTable) bool {
			return w.admin(t).Get(w.route(t)).Get("metadata.table-uuid").Str == table.uuid
		})
		if reply.Status != 200 && (hasTwin || table.forged) {
			return
		}
		reply.Want(200)
		table.name, w.tables = name, append(w.tables, table)
	}
	w.dropped = slices.DeleteFunc(w.dropped, func(t *modelTable) bool { return t == table })
}

// forge does what a table's writer can do with a credential, and then tries to make the broker copy the lie.
func (w *world) forge(table *modelTable) {
	if table.inTenant {
		return
	}
	user, route := asking(w.users[table.name]), w.route(table)
	loaded := user.Get(route)
	file := loaded.Get("metadata-location").Str
	if loaded.Status != 200 || !w.opens(loaded, "s3:PutObject", file) {
		return
	}
	state, place := loaded.Get("metadata"), w.somePlace()
	forged, how := state.Raw, pick(w, "location", "data path", "location and UUID", "manifest")
	switch victim := pick(w, w.tables...); how {
	case "location and UUID":
		other := w.admin(victim).Get(w.route(victim)).Want(200).Get("metadata")
		forged, place = strings.Replace(forged, state.Get("table-uuid").Str, other.Get("table-uuid").Str, 1), other.Get("location").Str
		w.imitated = append(w.imitated, victim)
		fallthrough
	case "location":
		forged = strings.Replace(forged, `"location":"`+state.Get("location").Str+`"`, at(place), 1)
	case "data path":
		forged = strings.Replace(forged, `"properties":{`, fmt.Sprintf(`"properties":{"write.folder-storage.path":%q,`, place), 1)
		if forged = strings.Replace(forged, ",}", "}", 1); strings.Count(forged, "write.folder-storage.path") > 1 {
			return
		}
	case "manifest":
		commit, _ := w.snapshot(table, state, pick(w, slices.Concat(w.strays, victim.files)...))
		user.Post(route, update(setProperty("schema.name-mapping.default", "[]"))).Want(200)
		user.Post(route, commit).Want(200)
	}
	table.forged, table.files = true, nil
	w.s3.put(file, forged)
	w.Restart()
	route = w.route(table)
	if w.note("forge the %s of %s: %s", how, table.name, place); w.random.IntN(3) > 0 {
		w.note("and commit to %s", route)
		user.Post(route, update(setProperty("laundered", uuid.NewString()))).Want(200)
	} else if how != "manifest" {
		w.note("and a direct writer commits")
		w.commitDirectly(table, update(setProperty("laundered", uuid.NewString())))
		// Renamed directly before any pass, it would look like a registered copy, and would share its victim's place.
		w.check()
	}
}

// opens reports whether the credentials in an answer allow an action on a file.
func (w *world) opens(loaded *bt.Reply, action, file string) bool {
	for _, statement := range gjson.Get(w.s3.policyOf(w.t, loaded), "Statement").Array() {
		for _, resource := range statement.Get("Resource").Array() {
			prefix, isPrefix := strings.CutSuffix(strings.Replace(resource.Str, "arn:aws:s3:::", "s3://", 1), "*")
			if isPrefix && strings.HasPrefix(file, prefix) && strings.Contains(statement.Get("Action").Raw, action) {
				return true
			}
		}
	}
	return false
}

// check holds the broker to its three promises, after a pass. Until a pass, a direct writer's new table is not known.
func (w *world) check() {
	system, err := w.Server().Broker.Authority().System(w.t.Context(), model.DefaultRealm)
	require.NoError(w.t, err)
	for token, more := "", true; more; more = token != "" {
		page, err := w.Server().Broker.Inventory().Report(w.t.Context(), w.direct().Inventoried, system, token)
		require.NoError(w.t, err)
		token = page.Next
	}
	for _, file := range w.strays {
		require.True(w.t, w.s3.has(file), "a file of no table was deleted: %s", file)
	}
	for _, table := range slices.Concat(w.tables, w.dropped) {
		for _, file := range table.files {
			require.True(w.t, w.s3.has(file), "a file that %s needs was deleted: %s", table.name, file)
		}
	}
	for _, table := range w.tables {
		w.checkAccess(w.admin(table), table, func(other *modelTable) bool { return other.inTenant == table.inTenant })
		if !table.inTenant {
			w.checkAccess(w.users[table.name], table, func(other *modelTable) bool { return other.name == table.name && !other.inTenant })
		}
	}
}

func (w *world) checkAccess(client *bt.Client, table *modelTable, mayUse func(*modelTable) bool) {
	loaded := asking(client).Get(w.route(table))
	isEntitled := !table.forged
	for _, other := range slices.Concat(w.tables, w.dropped) {
		shares := slices.ContainsFunc(other.directories, func(theirs string) bool {
			return slices.ContainsFunc(table.directories, func(ours string) bool {
				return strings.HasPrefix(ours+"/", theirs+"/") || strings.HasPrefix(theirs+"/", ours+"/")
			})
		})
		isEntitled = isEntitled && (mayUse(other) || !shares)
	}
	if isEntitled {
		loaded.Want(200)
		for _, file := range table.files {
			require.True(w.t, w.opens(loaded, "s3:GetObject", file) && (table.isCopy || w.opens(loaded, "s3:DeleteObject", file)), "%s cannot reach its own %s", table.name, file)
		}
	}
	if loaded.Status != 200 {
		loaded.Want(403)
		return
	}
	closed := map[string]bool{}
	for _, file := range w.strays {
		closed[file] = true
	}
	for _, other := range slices.Concat(w.tables, w.dropped) {
		for _, file := range other.files {
			closed[file] = closed[file] || !mayUse(other)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(closed)) {
		require.False(w.t, closed[file] && w.opens(loaded, "s3:GetObject", file), "a credential for %s opens %s", table.name, file)
	}
}

// ICEBROKER_MODEL_SEEDS runs more seeds than the usual three.
func TestIntegrationOwnershipModel(t *testing.T) {
	metastore := testenv.StartMetastore(t)
	seeds, _ := strconv.Atoi(os.Getenv("ICEBROKER_MODEL_SEEDS"))
	for seed := range cmp.Or(seeds, 3) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			w := newWorld(t, metastore, uint64(seed))
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(strings.Join(w.steps, "\n"))
					_ = w.Server().Store().Scan(context.Background(), func(record store.Record) error {
						if strings.HasSuffix(record.Scope, "/tables") {
							t.Log(gjson.GetBytes(record.Value, "[catalog-id,ident.name,uuid,exposed,gone-ms,places]"))
						}
						return nil
					})
					for _, name := range modelNames {
						w.Root.Delete(w.table(name))
					}
				}
			})
			for range 40 {
				if len(w.tables) < 2 || w.random.IntN(4) == 0 {
					w.createTable()
				} else if len(w.dropped) > 0 && w.random.IntN(4) == 0 {
					w.endKeeping(pick(w, w.dropped...))
				} else {
					pick(w, w.appendTo, w.renameTable, w.renameTable, w.relocate, w.relocate, w.registerAgain, w.dropTable, w.dropTable, w.forge)(pick(w, w.tables...))
				}
				if w.random.IntN(2) == 0 {
					w.check()
				}
			}
			w.sweepAfter(pastKeeping)
			w.awaitPurges()
			for w.dropped = nil; len(w.tables) > 0; {
				w.check()
				w.dropTable(w.tables[0])
			}
			w.Root.Delete(w.ns).Want(204)
		})
	}
}
