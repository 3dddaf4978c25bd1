package planning

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"

	"icebroker/broker"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/scan"
	"icebroker/internal/settings"
)

// openTable is the present state of a table, with the manifests that the caller may have read.
type openTable struct {
	*scan.Table
	target    *broker.Target
	loaded    *broker.Loaded
	manifests *manifests
}

// readsFiles reports whether the broker has a storage identity of its own in a catalog.
func readsFiles(catalog *model.Catalog) bool {
	return catalog.Storage != nil && catalog.Storage.Provider() != settings.ProviderRelay && len(catalog.Storage.Locations()) > 0
}

func (p *Planner) open(ctx context.Context, t *broker.Target, access broker.Delegation) (*openTable, error) {
	if !readsFiles(t.Settings()) {
		return nil, fault.Unsupported.New("The broker cannot read the manifests of catalog %s: give the catalog storage settings, or plan on the client", t.On.Catalog)
	}
	loaded, err := t.Load(ctx, broker.LoadOptions{Access: access})
	if err != nil {
		return nil, err
	}
	// Such an upstream may hide files from a plan, which the manifests would show.
	if loaded.Restrictions[modeKey] == serverMode {
		return nil, fault.Unsupported.New("Only the upstream of catalog %s may read the manifests of table %s", t.On.Catalog, t.On)
	}
	places, err := t.ReadablePlaces(ctx, loaded.Object)
	if err != nil {
		return nil, err
	}
	table := &openTable{target: t, loaded: loaded}
	parse := func() (*scan.Table, int, error) {
		parsed, err := metadata.InRoom(loaded.Metadata, scan.ParseTable)
		return parsed, 0, err
	}
	if key := loaded.MetadataKey(); key == "" {
		table.Table, _, err = parse()
	} else {
		table.Table, err = cache.Local(p.cache, "scan-table/"+key, parse)
	}
	if err != nil {
		return nil, err
	}
	table.manifests = &manifests{planner: p, target: t, scope: t.Settings().Revision + "/" + table.UUID + "/"}
	table.manifests.places, err = location.ParseSet(places...)
	return table, err
}

// manifests is the scan.Source of one request. A writer can name any file as a manifest, so it reads only in the table's
// places, also from the cache.
type manifests struct {
	planner *Planner
	target  *broker.Target
	scope   string
	places  location.Set
}

func (m *manifests) mayRead(text string) bool {
	at, err := location.Parse(text)
	return err == nil && m.places.Contains(at)
}

func (m *manifests) manifestKey(text string, length int64) string {
	return "manifest/" + m.scope + strconv.FormatInt(length, 10) + "/" + text
}

func (m *manifests) ManifestList(ctx context.Context, text string) (*metadata.ManifestList, error) {
	return fetch(ctx, m, "manifest-list/"+m.scope+text, text, metadata.DecodeManifestList)
}

func (m *manifests) Manifest(ctx context.Context, text string, length int64) (*metadata.Manifest, error) {
	return fetch(ctx, m, m.manifestKey(text, length), text, func(text string, content []byte) (*metadata.Manifest, error) {
		// A file that is cut short between two blocks would decode, without its last files.
		if int64(len(content)) < length {
			return nil, fault.Validation.New("Manifest %s has %d bytes, and its manifest list says %d", text, len(content), length)
		}
		return metadata.DecodeManifest(text, content)
	})
}

func (m *manifests) CachedManifest(text string, length int64) *metadata.Manifest {
	if manifest, found := cache.Peek[*metadata.Manifest](m.planner.cache, m.manifestKey(text, length)); found && m.mayRead(text) {
		return manifest
	}
	return nil
}

func (m *manifests) Deletes(ctx context.Context, key string, build func(context.Context) (*scan.DeleteIndex, error)) (*scan.DeleteIndex, error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", m.places, key))
	return cache.Build(ctx, m.planner.cache, "deletes/"+m.scope+string(digest[:]), build)
}

func (m *manifests) Compute(ctx context.Context, work func() error) error {
	if err := m.planner.cores.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.planner.cores.Release(1)
	return work()
}

// fetch may return while its read goes on for other plans, so the read shares no variable that fetch writes.
func fetch[T cache.Sized](ctx context.Context, m *manifests, key, text string, decode func(string, []byte) (T, error)) (T, error) {
	var none T
	if !m.mayRead(text) {
		return none, fault.Forbidden.New("Table %s names the manifest or manifest list %s, which is outside its places", m.target.On, text)
	}
	return cache.Build(ctx, m.planner.cache, key, func(ctx context.Context) (T, error) {
		content, err := m.target.Files.Read(ctx, text)
		if fault.IsAbsent(err) {
			// A 404 would tell the client that the table is gone.
			return none, fault.Validation.New("Table %s names the manifest or manifest list %s, which does not exist", m.target.On, text)
		}
		var decoded T
		if err == nil {
			err = m.Compute(ctx, func() (err error) { decoded, err = decode(text, content); return err })
		}
		return decoded, err
	})
}
