// Package plain serves a metastore's Parquet tables as read-only Iceberg tables.
//
// Tables stands in front of a catalog's backend, and answers for the names that it lacks. A load reads the table's
// definition from a Source (definition.go), lists its files (listing.go), and compares them with the table's record. If
// they have changed, a build writes a new snapshot under the catalog's metadata-location, from the files' footers. A table
// whose rows Iceberg's readers would not get as Spark does is refused, with the reason.
//
// It may import backends, backends/hivetable, cache and internal.
package plain

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"icebroker/backends"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
	"icebroker/internal/store"
)

// entryBatch is how many entries one call to the metastore reads.
const entryBatch = 100

// Options are the parts of an open catalog that Tables needs.
type Options struct {
	Catalog *model.Catalog
	Backend backends.Backend
	Generic backends.GenericTables
	Source  Source
	// Gate guards each call to Source. A derivation is too long for one deadline.
	Gate  backends.Gate
	Files storage.Datasets
	Store store.Store
	Cache *cache.Cache
}

// Tables is a catalog's Backend and GenericTables, with the plain tables moved from the second to the first.
type Tables struct {
	backends.Backend
	backends.GenericTables

	catalog *model.Catalog
	source  Source
	gate    backends.Gate
	files   storage.Datasets
	store   store.Store
	cache   *cache.Cache
	builds  chan struct{}
	// open ends when the catalog is closed.
	open  context.Context
	close context.CancelFunc
}

// New makes no request. Only Convert and UndoConversion work if the catalog has no PlainTables.
func New(o Options) *Tables {
	t := &Tables{
		Backend: o.Backend, GenericTables: o.Generic, catalog: o.Catalog, source: o.Source, gate: o.Gate, files: o.Files, store: o.Store, cache: o.Cache,
		builds: make(chan struct{}, parallelBuilds),
	}
	t.open, t.close = context.WithCancel(context.Background())
	return t
}

// Close implements backends.Backend.
func (t *Tables) Close() error {
	t.close()
	return t.Backend.Close()
}

// Load implements backends.Backend.
func (t *Tables) Load(ctx context.Context, kind model.Kind, id model.Ident, options backends.LoadOptions) (*backends.Object, error) {
	object, err := t.Backend.Load(ctx, kind, id, options)
	if kind == model.KindTable && errors.Is(err, fault.NoSuchTable) {
		return t.derive(ctx, id)
	}
	return object, err
}

// Exists implements backends.Backend.
func (t *Tables) Exists(ctx context.Context, kind model.Kind, id model.Ident) error {
	err := t.Backend.Exists(ctx, kind, id)
	if kind == model.KindTable && errors.Is(err, fault.NoSuchTable) {
		_, _, err = t.definitionOf(ctx, id)
	}
	return err
}

// ReportMetrics implements backends.Backend. A metastore keeps no reports.
func (t *Tables) ReportMetrics(ctx context.Context, id model.Ident, report []byte) error {
	if err := t.Backend.ReportMetrics(ctx, id, report); !errors.Is(err, fault.NoSuchTable) {
		return err
	}
	return t.Exists(ctx, model.KindTable, id)
}

// RefuseChange returns the error for a change to a plain table, or nil if the name has none.
func (t *Tables) RefuseChange(ctx context.Context, id model.Ident) error {
	if _, _, err := t.definitionOf(ctx, id); err != nil {
		return unlessAbsent(err)
	}
	return fault.BadRequest.New("Table %s is a plain Hive table, and is read-only here. Change it with Hive or Spark through the metastore, "+
		"or make it an Iceberg table with icebroker convert", id)
}

func (t *Tables) entries(ctx context.Context, namespace model.Namespace, names []string) ([]*Entry, error) {
	return backends.Through(ctx, t.gate, func(ctx context.Context) ([]*Entry, error) { return t.source.PlainEntries(ctx, namespace, names) })
}

func (t *Tables) entry(ctx context.Context, id model.Ident) (*Entry, error) {
	entries, err := t.entries(ctx, id.Namespace, []string{id.Name})
	if err = unlessAbsent(err); err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, model.Missing(model.KindTable, id)
	}
	return entries[0], nil
}

// definitionOf takes a table that its entry rules out for a missing one, as listings do.
func (t *Tables) definitionOf(ctx context.Context, id model.Ident) (*Entry, *definition, error) {
	entry, err := t.entry(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	d, err := define(entry)
	if err != nil {
		return nil, nil, explain(fault.NoSuchTable, id, err)
	}
	return entry, d, nil
}

// The prefixes of page tokens. A listing has the Iceberg tables first.
const (
	amongIceberg = "i"
	amongPlain   = "p"
)

// List implements backends.Backend.
func (t *Tables) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (listing backends.Listing, err error) {
	if kind != model.KindTable {
		return t.Backend.List(ctx, kind, namespace, page)
	}
	token, isPastIceberg := strings.CutPrefix(page.Token, amongPlain)
	if !isPastIceberg {
		listing, err = t.Backend.List(ctx, kind, namespace, backends.Page{Token: strings.TrimPrefix(token, amongIceberg), Size: page.Size})
		switch token = ""; {
		case err != nil || listing.Next != "":
			listing.Next = amongIceberg + listing.Next
			return listing, err
		case page.Size > 0 && len(listing.Names) >= page.Size:
			listing.Next = amongPlain
			return listing, nil
		case page.Size > 0:
			page.Size -= len(listing.Names)
		}
	}
	plain, err := t.listForeign(ctx, namespace, backends.Page{Token: token, Size: page.Size}, true)
	if listing.Names = slices.Compact(slices.Sorted(slices.Values(append(listing.Names, plain.Names...)))); plain.Next != "" {
		listing.Next = amongPlain + plain.Next
	}
	return listing, err
}

// ListGeneric implements backends.GenericTables.
func (t *Tables) ListGeneric(ctx context.Context, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	return t.listForeign(ctx, namespace, page, false)
}

func (t *Tables) listForeign(ctx context.Context, namespace model.Namespace, page backends.Page, served bool) (backends.Listing, error) {
	all, err := t.GenericTables.ListGeneric(ctx, namespace, page)
	if err != nil {
		return all, err
	}
	listing := backends.Listing{Next: all.Next}
	for names := range slices.Chunk(all.Names, entryBatch) {
		entries, err := t.entries(ctx, namespace, names)
		if err != nil {
			return backends.Listing{}, err
		}
		for _, entry := range entries {
			if _, err := define(entry); (err == nil) == served {
				listing.Names = append(listing.Names, entry.Name)
			}
		}
	}
	slices.Sort(listing.Names)
	return listing, nil
}

// LoadGeneric implements backends.GenericTables.
func (t *Tables) LoadGeneric(ctx context.Context, id model.Ident) (*backends.GenericTable, error) {
	table, err := t.GenericTables.LoadGeneric(ctx, id)
	if err != nil {
		return nil, err
	}
	entry, err := t.entry(ctx, id)
	if err != nil {
		return nil, err
	}
	_, reason := define(entry)
	if reason == nil {
		return table, nil
	}
	explained := *table
	explained.Properties = map[string]string{}
	maps.Copy(explained.Properties, table.Properties)
	explained.Properties[backends.NotServedProperty] = reason.Error()
	return &explained, nil
}

// WhyNotServed returns the reason for a table that is not Iceberg's, or "". It lists the table's files, and knows of their
// contents only what a load has found.
func (t *Tables) WhyNotServed(ctx context.Context, id model.Ident) (string, error) {
	entry, err := t.entry(ctx, id)
	if err != nil {
		return "", unlessAbsent(err)
	}
	d, reason := define(entry)
	if reason != nil {
		return reason.Error(), nil
	}
	found, err := t.list(ctx, id, d)
	if refusal, refused := errors.AsType[unservableError](err); refused {
		return refusal.reason, nil
	} else if err != nil {
		return "", unlessAbsent(err)
	}
	r, err := t.getRecord(ctx, id, t.uuidOf(id, entry))
	if _, digest := digestsOf(d, found, t.directoryOf(r.uuid)); err != nil || digest != r.Digest {
		return "", err
	}
	return r.Reason, nil
}
