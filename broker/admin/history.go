package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// SearchHistory returns a page of the realm's history to an administrator of the service. The administrator of a
// catalog may search for that catalog or for something in it, and sees only what happened there.
func (s Session) SearchHistory(ctx context.Context, query history.Query) (*history.Page, error) {
	query.Realm, query.Catalog, query.Object = s.Realm(), "", s.resolvePath(query.Object)
	t := s.historyTask(ctx, query.Object)
	return Run(ctx, s, t, func(directory *model.Directory) (*history.Page, error) {
		archive, err := s.archive()
		if err != nil {
			return nil, err
		}
		// An earlier catalog of that name was someone else's.
		if catalog := directory.Catalogs[t.on.Catalog]; catalog != nil {
			query.Catalog, query.Since = catalog.Name, later(query.Since, time.UnixMilli(catalog.CreatedMS))
		}
		return archive.Search(ctx, query)
	})
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// resolvePath follows mounts and folds case, as the requests in the history did.
func (s Session) resolvePath(path model.Namespace) model.Namespace {
	if len(path) == 0 {
		return nil
	}
	return history.PathOf(broker.Resolve(s.Caller().Directory(), model.NamespaceNamed(path[0], path[1:])))
}

func (s Session) historyTask(ctx context.Context, path model.Namespace) Task {
	if len(path) == 0 || s.May(ctx, policy.ReadHistory, model.Securable{}) {
		return InRealm(policy.ReadHistory, path.String())
	}
	return Task{policy.ReadCatalogHistory, model.CatalogNamed(path[0]), path.String()}
}

func (s Session) archive() (*history.Archive, error) {
	if archive := s.Broker().History().Archive; archive != nil {
		return archive, nil
	}
	return nil, fault.Unsupported.New("This server keeps no history, because server.disable-history is set")
}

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

// FindUnused reads the history of one catalog, or of all if catalog is empty, since a given time.
func (s Session) FindUnused(ctx context.Context, catalog string, since time.Time) (*Unused, error) {
	var path model.Namespace
	if catalog != "" {
		path = model.Namespace{catalog}
	}
	return Run(ctx, s, s.historyTask(ctx, path), func(directory *model.Directory) (*Unused, error) {
		archive, err := s.archive()
		if err == nil && catalog != "" {
			_, err = FindCatalog(directory, catalog)
		}
		if err != nil {
			return nil, err
		}
		used := newUsage(s.Caller())
		unused := &Unused{Since: since.UTC(), Grants: []UnusedGrant{}, Tables: []model.Securable{}, Unlisted: map[string]string{}}
		if unused.CompleteSince, err = archive.Each(ctx, history.Query{Realm: s.Realm(), Catalog: catalog, Since: since}, used.add); err != nil {
			return nil, err
		}
		for grant := range directory.Grants {
			if cmp.Or(catalog, grant.Catalog) == grant.Catalog && !grant.BuiltIn() && !used.grants[grant] {
				unused.Grants = append(unused.Grants, UnusedGrant{grant.Role, grant.Privilege, grant.On()})
			}
		}
		for name := range directory.Catalogs {
			if cmp.Or(catalog, name) != name || s.HasMounts(name) {
				continue
			}
			if err := s.listUnread(ctx, name, used, unused); err != nil {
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

func (s Session) listUnread(ctx context.Context, name string, used *usage, unused *Unused) error {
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
		for _, table := range listing.Names {
			on := broker.Resolve(s.Caller().Directory(), model.Securable{Kind: model.KindTable, Catalog: name, Namespace: namespace, Name: table})
			if !used.read[history.PathOf(on).Key()] {
				unused.Tables = append(unused.Tables, on)
			}
		}
	}
	return nil
}
