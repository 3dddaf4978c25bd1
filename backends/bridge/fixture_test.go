package bridge_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/native"
	"icebroker/cache"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/store/storetest"
)

const table = model.KindTable

var t1, t2 = model.Ident{Namespace: model.Namespace{"db"}, Name: "t1"}, model.Ident{Namespace: model.Namespace{"db"}, Name: "t2"}

// hook replaces a call, and may make the real one.
type hook func(call func() error) error

func (h hook) around(call func() error) error {
	if h == nil {
		return call()
	}
	return h(call)
}

// once uses h for the next call only.
func once(h hook) hook {
	var used atomic.Bool
	return func(call func() error) error {
		if used.Swap(true) {
			return call()
		}
		return h(call)
	}
}

func failing(err error) hook { return func(func() error) error { return err } }

// losingReply makes the call, and then reports err.
func losingReply(err error) hook {
	return func(call func() error) error {
		if callErr := call(); callErr != nil {
			return callErr
		}
		return err
	}
}

type faultyDriver struct {
	bridge.Transactional
	onRead, onChange hook
	swaps            atomic.Int64
}

func (d *faultyDriver) Read(ctx context.Context, id model.Ident) (pointer bridge.Pointer, err error) {
	err = d.onRead.around(func() (err error) {
		pointer, err = d.Transactional.Read(ctx, id)
		return err
	})
	return pointer, err
}

func (d *faultyDriver) Swap(ctx context.Context, swaps ...bridge.Swap) (stamp string, err error) {
	d.swaps.Add(1)
	err = d.onChange.around(func() (err error) {
		stamp, err = d.Transactional.Swap(ctx, swaps...)
		return err
	})
	return stamp, err
}

func (d *faultyDriver) Rename(ctx context.Context, from, to model.Ident, base bridge.Pointer) error {
	return d.onChange.around(func() error { return d.Transactional.Rename(ctx, from, to, base) })
}

func (d *faultyDriver) Drop(ctx context.Context, id model.Ident, base bridge.Pointer) error {
	return d.onChange.around(func() error { return d.Transactional.Drop(ctx, id, base) })
}

type faultyFiles struct {
	storage.Files
	onCreate, onDelete hook
	reads              atomic.Int64
}

func (f *faultyFiles) Read(ctx context.Context, location string) ([]byte, error) {
	f.reads.Add(1)
	return f.Files.Read(ctx, location)
}

func (f *faultyFiles) Create(ctx context.Context, location string, data []byte) error {
	return f.onCreate.around(func() error { return f.Files.Create(ctx, location, data) })
}

func (f *faultyFiles) Delete(ctx context.Context, locations ...string) error {
	return f.onDelete.around(func() error { return f.Files.Delete(ctx, locations...) })
}

// replica is one broker's view of a native catalog on local files.
type replica struct {
	backends.Backend
	*require.Assertions
	tb      testing.TB
	ctx     context.Context
	catalog *model.Catalog
	driver  *faultyDriver
	files   *faultyFiles
	cache   *cache.Cache
}

// newReplica returns a catalog with the namespace db and the given tables.
func newReplica(tb testing.TB, tables ...model.Ident) *replica {
	catalog := &model.Catalog{Entity: model.Entity{ID: rand.Text(), Revision: rand.Text()}}
	catalog.Storage = &settings.Storage{Warehouse: "file://" + tb.TempDir()}
	r := attach(tb, catalog, native.New(catalog, storetest.New(tb)).(bridge.Transactional))
	_, err := r.CreateNamespace(r.ctx, t1.Namespace, nil)
	r.NoError(err)
	for _, id := range tables {
		r.state(r.create(id, false))
	}
	return r
}

func attach(tb testing.TB, catalog *model.Catalog, driver bridge.Transactional) *replica {
	c, err := cache.New(cache.Options{})
	require.NoError(tb, err)
	r := &replica{
		Assertions: require.New(tb), tb: tb, ctx: tb.Context(), catalog: catalog, cache: c,
		driver: &faultyDriver{Transactional: driver}, files: &faultyFiles{Files: storage.Open(&catalog.CatalogSettings)},
	}
	r.Backend = bridge.New(r.driver, catalog, r.files, c)
	return r
}

// peer returns another replica, with its own queues and an empty cache.
func (r *replica) peer() *replica { return attach(r.tb, r.catalog, r.driver.Transactional) }

const schema = `{"type":"struct","fields":[{"id":1,"name":"id","required":false,"type":"long"}]}`

func (r *replica) create(id model.Ident, stage bool) (*backends.Object, error) {
	return r.Create(r.ctx, table, id, backends.CreateRequest{Body: []byte(`{"name":"t","schema":` + schema + `}`), Stage: stage})
}

func (r *replica) load(id model.Ident) state {
	r.tb.Helper()
	return r.state(r.Load(r.ctx, table, id, backends.LoadOptions{}))
}

func (r *replica) commit(id model.Ident, commit *metadata.Commit) state {
	r.tb.Helper()
	return r.state(r.Commit(r.ctx, table, id, commit))
}

func (r *replica) try(id model.Ident, commit *metadata.Commit) error {
	_, err := r.Commit(r.ctx, table, id, commit)
	return err
}

func (r *replica) register(id model.Ident, location string) (*backends.Object, error) {
	return r.Register(r.ctx, table, id, backends.RegisterRequest{MetadataLocation: location, Overwrite: true})
}

// stored lists the metadata files of a table.
func (r *replica) stored(s state) []string {
	paths, err := filepath.Glob(localPath(s.Location) + "/metadata/*.metadata.json")
	r.NoError(err)
	return paths
}

func localPath(location string) string { return strings.TrimPrefix(location, "file://") }

type state struct {
	*backends.Object `json:"-"`

	UUID       string            `json:"table-uuid"`
	Location   string            `json:"location"`
	Properties map[string]string `json:"properties"`
	Sequence   int64             `json:"last-sequence-number"`
	Current    int64             `json:"current-snapshot-id"`
	Snapshots  []struct {
		ID int64 `json:"snapshot-id"`
	} `json:"snapshots"`
}

func (r *replica) state(object *backends.Object, err error) state {
	r.tb.Helper()
	r.NoError(err)
	s := state{Object: object}
	r.NoError(json.Unmarshal(object.Metadata, &s))
	return s
}

func (s state) history() []int64 {
	var ids []int64
	for _, snapshot := range s.Snapshots {
		ids = append(ids, snapshot.ID)
	}
	return ids
}

// appended returns an engine's append to main.
func (s state) appended(id int64) *metadata.Commit {
	head := "null"
	if s.Current > 0 {
		head = fmt.Sprint(s.Current)
	}
	return commitOf(`{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":`+head+`}`, snapshotOn("main", id, s.Sequence+1, head))
}

func snapshotOn(branch string, id, sequence int64, parent string) string {
	return fmt.Sprintf(`{"action":"add-snapshot","snapshot":{"snapshot-id":%[1]d,"parent-snapshot-id":%s,"sequence-number":%d,"timestamp-ms":%d,
		"manifest-list":"snap-%[1]d.avro","summary":{"operation":"append"}}},
		{"action":"set-snapshot-ref","ref-name":%[5]q,"type":"branch","snapshot-id":%[1]d}`, id, parent, sequence, time.Now().UnixMilli(), branch)
}

func setProperty(name, value string) *metadata.Commit {
	return commitOf("", fmt.Sprintf(`{"action":"set-properties","updates":{%q:%q}}`, name, value))
}

func commitOf(requirements string, updates ...string) *metadata.Commit {
	commit, err := metadata.ParseCommit([]byte(`{"requirements":[` + requirements + `],"updates":[` + strings.Join(updates, ",") + `]}`))
	if err != nil {
		panic(err)
	}
	return commit
}
