package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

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
			query.Catalog, query.NotBefore = catalog.Name, time.UnixMilli(catalog.CreatedMS)
		}
		// The history has every rename in a native catalog, but of an upstream's only those that the broker made.
		var lookupErr error
		federated := isFederated(directory, query.Object)
		if federated {
			query.UUID, lookupErr = s.identify(ctx, query.Object)
		}
		page, err := archive.Search(ctx, query)
		if err != nil {
			return nil, err
		}
		nothing := len(page.Entries) == 0 && page.Next == "" && query.After == ""
		if nothing && !federated {
			_, lookupErr = s.identify(ctx, query.Object)
		}
		if absent := fault.IsAbsent(lookupErr); absent && nothing {
			page.Notes = append(page.Notes, fmt.Sprintf("Nothing is named %s now; check the spelling.", query.Object.Quoted()))
		} else if !absent && lookupErr != nil {
			page.Notes = append(page.Notes, fmt.Sprintf("%s could not be looked up, so a rename that was made at its upstream may not be followed: %s",
				query.Object.Quoted(), fault.From(lookupErr).Message))
		}
		if nothing {
			err = noteUnheardOf(ctx, archive, query, page)
		}
		return page, err
	})
}

// lookupPatience keeps a sick upstream from holding up a search.
const lookupPatience = 2 * time.Second

func isFederated(directory *model.Directory, path model.Namespace) bool {
	return len(path) > 0 && directory.Catalogs[path[0]] != nil && directory.Catalogs[path[0]].Connection != nil
}

// identify returns the UUID of the table or view at a path, and "" for anything else that exists.
func (s Session) identify(ctx context.Context, path model.Namespace) (string, error) {
	if len(path) == 0 {
		return "", nil
	}
	if _, err := FindCatalog(s.Caller().Directory(), path[0]); err != nil || len(path) == 1 {
		return "", err
	}
	// A path that names a mount has been resolved, and no backend may be asked for an invalid name.
	last := len(path) - 1
	if s.HasMounts(path[0]) || path[1:last].Check() != nil || path[last:].Check() != nil {
		return "", fault.NotFound.New("Nothing is named %s", path.Quoted())
	}
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	catalog, err := s.Broker().OpenCatalog(ctx, s.Realm(), path[0])
	if err != nil {
		return "", err
	}
	if last > 1 {
		id := model.Ident{Namespace: path[1:last], Name: path[last]}
		for _, kind := range []model.Kind{model.KindTable, model.KindView} {
			state, err := catalog.Inventoried.Load(ctx, kind, id)
			if err == nil {
				return state.UUID, nil
			}
			if !fault.IsAbsent(err) && !errors.Is(err, fault.Unsupported) {
				return "", err
			}
		}
		if occupied, _ := catalog.Backend.Occupied(ctx, id); occupied { // a failure shows again below
			return "", nil
		}
	}
	_, err = catalog.Backend.LoadNamespace(ctx, path[1:])
	return "", err
}

// noteUnheardOf tells a mistyped filter from one that selects nothing together with the others.
func noteUnheardOf(ctx context.Context, archive *history.Archive, query history.Query, page *history.Page) error {
	for _, filter := range []history.Query{{Principal: query.Principal}, {Operation: query.Operation}} {
		name := filter.Principal + filter.Operation
		if name == "" {
			continue
		}
		filter.Realm, filter.Catalog, filter.NotBefore, filter.Limit = query.Realm, query.Catalog, query.NotBefore, 1
		found, err := archive.Search(ctx, filter)
		if err != nil {
			return err
		}
		if len(found.Entries) == 0 && found.Next == "" {
			page.Notes = append(page.Notes, fmt.Sprintf("No record that you may see has %q at all; check the spelling.", name))
		}
	}
	return nil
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
