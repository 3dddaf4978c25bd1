package broker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy/locations"
)

const (
	// changeDeadline is how long after it was sent a change can still land in a backend.
	changeDeadline = 10 * time.Minute
	// stagingLifetime is how long a staged create keeps its location after it last used its storage access.
	stagingLifetime = 24 * time.Hour
)

func (b *Broker) book(realm string) locations.Book {
	return locations.Book{Store: b.store, Cache: b.cache, Realm: realm, Exists: func(ctx context.Context, holder locations.Holder) (bool, error) {
		catalog, err := b.openByID(ctx, realm, holder.CatalogID)
		if catalog == nil {
			return false, err
		}
		return holds(ctx, catalog.Backend, holder.Kind, holder.Ident, holder.UUID)
	}}
}

func (t *Target) book() locations.Book { return t.broker.book(t.Realm()) }

// openByID opens a catalog for the broker's own bookkeeping. It returns nil if the catalog is gone.
func (b *Broker) openByID(ctx context.Context, realm, id string) (*registry.Catalog, error) {
	directory, err := b.authority.Directory(ctx, realm)
	if err != nil {
		return nil, err
	}
	catalog := catalogByID(directory, id)
	if catalog == nil {
		return nil, nil
	}
	return b.OpenCatalog(ctx, realm, catalog.Name)
}

func catalogByID(directory *model.Directory, id string) *model.Catalog {
	for _, catalog := range directory.Catalogs {
		if catalog.ID == id {
			return catalog
		}
	}
	return nil
}

// holds reports whether a name is held by the table or view with a UUID.
func holds(ctx context.Context, backend backends.Backend, kind model.Kind, id model.Ident, uuid string) (bool, error) {
	summary, err := summarize(ctx, backend, kind, id)
	if fault.IsAbsent(err) {
		return false, nil
	}
	return err == nil && summary.UUID == uuid, err
}

// reported is what a backend says of a table or view.
type reported struct {
	metadata.Summary
	// file holds the metadata. It is empty if the broker has just seen that file written.
	file string
}

func summarize(ctx context.Context, backend backends.Backend, kind model.Kind, id model.Ident) (reported, error) {
	object, err := backend.Load(ctx, kind, id, backends.LoadOptions{})
	if err != nil {
		return reported{}, err
	}
	summary, err := object.Summary()
	return reported{summary, object.MetadataLocation}, err
}

func (t *Target) holder(uuid string) locations.Holder {
	return locations.Holder{CatalogID: t.Settings().ID, Kind: t.On.Kind, Ident: t.On.Ident(), UUID: uuid}
}

// vetReported checks the locations that a backend reports for a table, which whoever can write to the upstream may
// have set to anything, and records them.
func (t *Target) vetReported(ctx context.Context, table reported) error {
	book, holder := t.book(), t.holder(table.UUID)
	for _, text := range table.Locations() {
		place, err := locations.CheckAllowed(t.Settings(), t.On.Namespace, text)
		if err != nil {
			return err
		}
		if known, err := book.Holds(ctx, holder, place); err != nil {
			return err
		} else if known {
			continue
		}
		if err := t.checkOrigin(ctx, table, text); err != nil {
			return err
		}
		base, err := t.namespaceLocation(ctx)
		if err == nil {
			err = locations.CheckNarrow(t.Settings(), t.On.Namespace, base, place)
		}
		if err == nil {
			err = book.Learn(ctx, holder, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkOrigin refuses a location that is new to the book, if all that vouches for it is a file which the table's
// writers could have overwritten with their credentials. They would name a table that the broker does not know.
func (t *Target) checkOrigin(ctx context.Context, table reported, text string) error {
	if provider := t.Vendor.Provider(table.file); table.file == "" || provider == "" || provider == settings.ProviderNone {
		return nil
	}
	places, err := location.ParseSet(table.file, text)
	if err != nil {
		return err
	}
	if known, err := t.book().Holds(ctx, t.holder(table.UUID), places[1]); known || err != nil {
		return err
	}
	entries, err := t.book().Named(ctx, t.Settings().ID, t.On.Ident())
	var own location.Set
	for _, entry := range entries {
		own = append(own, entry.Place)
	}
	if own.Contains(places[0]) && !own.Contains(places[1]) {
		return fault.Forbidden.New("The metadata of %s names location %s, which was not set through the broker; if it is right, set it again through the broker",
			t.On.Ident(), text)
	}
	return err
}

// learn records where a new table is. The table exists whatever happens here, and each vend checks again.
func (t *Target) learn(ctx context.Context, object *backends.Object) {
	summary, err := object.Summary()
	if err == nil {
		err = t.vetReported(context.WithoutCancel(ctx), reported{Summary: summary})
	}
	if err != nil {
		slog.InfoContext(ctx, "a new table's location is not recorded", "request-id", t.request.ID, "table", t.On.String(), "error", err)
	}
}

// vettedLocations returns the locations of the table, or if there is none, of the caller's own staged create.
func (t *Target) vettedLocations(ctx context.Context) ([]string, error) {
	summary, err := summarize(ctx, t.Backend, model.KindTable, t.On.Ident())
	if errors.Is(err, fault.NoSuchTable) {
		return t.stagedLocations(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	places := summary.Locations()
	if t.Vendor.Provider(summary.Location) == settings.ProviderNone {
		return places, nil
	}
	return places, t.vetReported(ctx, summary)
}

// stagedLocations finds the caller's latest reservation under the name, and keeps it alive.
func (t *Target) stagedLocations(ctx context.Context, missing error) ([]string, error) {
	entries, err := t.book().Named(ctx, t.Settings().ID, t.On.Ident())
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e *locations.Entry) bool { return !t.staged(e) })
	if len(entries) == 0 {
		return nil, missing
	}
	latest := slices.MaxFunc(entries, func(a, b *locations.Entry) int { return int(a.UntilMS - b.UntilMS) }).Claim
	renewed := latest
	renewed.UntilMS = time.Now().Add(stagingLifetime).UnixMilli()
	var places []string
	for _, entry := range entries {
		if entry.UUID != latest.UUID {
			continue
		}
		_, err := locations.CheckAllowed(t.Settings(), t.On.Namespace, entry.Spelling)
		if err == nil && renewed.UntilMS-entry.UntilMS > time.Hour.Milliseconds() {
			_, err = t.book().Take(ctx, renewed, entry.Spelling, t.staged)
		}
		if err != nil {
			return nil, err
		}
		places = append(places, entry.Spelling)
	}
	return places, nil
}

func (t *Target) staged(entry *locations.Entry) bool {
	return entry.Staged && entry.Reserved() && entry.Principal == t.Principal() && entry.SameName(t.holder(""))
}

func (t *Target) namespaceLocation(ctx context.Context) (string, error) {
	properties, err := t.Backend.LoadNamespace(ctx, t.On.Namespace)
	return properties["location"], err
}
