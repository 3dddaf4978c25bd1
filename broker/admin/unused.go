package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

// Unused lists what nobody has used since a given time.
type Unused struct {
	Since time.Time `json:"since"`
	// CompleteSince is the time from which the history has every request. Nothing is known of use before it.
	CompleteSince time.Time         `json:"complete-since"`
	Grants        []UnusedGrant     `json:"grants"`
	Tables        []model.Securable `json:"tables"`
	// Unlisted says, by catalog, why its tables could not be listed.
	Unlisted map[string]string `json:"unlisted,omitempty"`
}

// UnusedGrant is a grant that helped no request.
type UnusedGrant struct {
	Role      string          `json:"role"`
	Privilege model.Privilege `json:"privilege"`
	On        model.Securable `json:"on"`
}

// FindUnused reads the history since a given time, for what lies at or beneath a path, or for the realm if that is empty.
func (s Session) FindUnused(ctx context.Context, path model.Namespace, since time.Time) (*Unused, error) {
	path = s.resolvePath(path)
	return Run(ctx, s, s.historyTask(ctx, path), func(directory *model.Directory) (*Unused, error) {
		archive, err := s.archive()
		query := history.Query{Realm: s.Realm(), Since: since}
		if err == nil && len(path) > 0 {
			query.Catalog = path[0]
			_, err = s.identify(ctx, path)
		}
		if err != nil {
			return nil, err
		}
		used := newUsage(s.Caller())
		unused := &Unused{Since: since.UTC(), Grants: []UnusedGrant{}, Tables: []model.Securable{}, Unlisted: map[string]string{}}
		if unused.CompleteSince, err = archive.Each(ctx, query, used.add); err != nil {
			return nil, err
		}
		for grant := range directory.Grants {
			if path.Contains(history.PathOf(grant.On())) && !grant.BuiltIn() && !used.grants[grant] {
				unused.Grants = append(unused.Grants, UnusedGrant{grant.Role, grant.Privilege, grant.On()})
			}
		}
		for name := range directory.Catalogs {
			if cmp.Or(query.Catalog, name) != name || s.HasMounts(name) {
				continue
			}
			if err := s.listUnread(ctx, name, path, used, unused); err != nil {
				unused.Unlisted[name] = fault.From(err).Message
			}
		}
		slices.SortFunc(unused.Grants, func(a, b UnusedGrant) int {
			return cmp.Or(strings.Compare(a.On.String(), b.On.String()), strings.Compare(a.Role, b.Role), cmp.Compare(a.Privilege, b.Privilege))
		})
		slices.SortFunc(unused.Tables, func(a, b model.Securable) int { return strings.Compare(a.String(), b.String()) })
		return unused, nil
	})
}

func (s Session) listUnread(ctx context.Context, name string, within model.Namespace, used *usage, unused *Unused) error {
	catalog, err := s.Broker().OpenCatalog(ctx, s.Realm(), name)
	if err != nil {
		return err
	}
	for namespace, err := range backends.Namespaces(ctx, catalog.Backend) {
		var listing backends.Listing
		if err == nil {
			listing, err = catalog.Backend.List(ctx, model.KindTable, namespace, backends.Page{})
		}
		if err != nil {
			return err
		}
		var unread []model.Securable
		for _, table := range listing.Names {
			on := broker.Resolve(s.Caller().Directory(), model.Securable{Kind: model.KindTable, Catalog: name, Namespace: namespace, Name: table})
			if path := history.PathOf(on); within.Contains(path) && !used.read[path.Key()] {
				unread = append(unread, on)
			}
		}
		if isFederated(s.Caller().Directory(), model.Namespace{name}) && len(used.readUUIDs) > 0 {
			if unread, err = withoutRenamed(ctx, catalog.Inventoried, unread, used); err != nil {
				return err
			}
		}
		unused.Tables = append(unused.Tables, unread...)
	}
	return nil
}

// loadsAtOnce leaves most of an upstream's capacity to requests.
const loadsAtOnce = 8

// withoutRenamed leaves out the tables that were read under another name, before a rename that the broker did not make.
func withoutRenamed(ctx context.Context, catalog *locations.Catalog, tables []model.Securable, used *usage) ([]model.Securable, error) {
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(loadsAtOnce)
	for i, on := range tables {
		loads.Go(func() error {
			state, err := catalog.Load(ctx, on.Kind, on.Ident())
			if err == nil && used.readUUIDs[state.UUID] {
				tables[i].Name = ""
			}
			if errors.Is(err, fault.Unavailable) {
				return err
			}
			return ctx.Err() // a table that is broken counts as unread
		})
	}
	err := loads.Wait()
	return slices.DeleteFunc(tables, func(on model.Securable) bool { return on.Name == "" }), err
}
