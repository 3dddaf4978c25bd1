package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// Limits on looking for the objects that a file's grants name.
const (
	lookupTimeout  = 5 * time.Second
	lookupCatalogs = 8 // at once
)

// warnOfMissingObjects names each object that a file grants on and that does not exist in the realm that the file
// leads to. Such a grant is allowed, since the object may come later, but more often it is a typing mistake.
func (s Session) warnOfMissingObjects(ctx context.Context, next *model.Directory, declared *conf.Realm) []string {
	names := slices.Sorted(maps.Keys(declared.Catalogs))
	warnings := make([][]string, len(names))
	permit, err := s.Caller().Authorize(ctx, policy.ManageService, model.Securable{})
	if err != nil {
		return []string{"the objects of the grants were not looked for: " + fault.From(err).Message}
	}
	var group errgroup.Group
	group.SetLimit(lookupCatalogs)
	for i, name := range names {
		catalog := next.Catalogs[name]
		if objects := grantedObjects(catalog, declared.Catalogs[name]); len(objects) > 0 && len(catalog.Mounts) == 0 {
			group.Go(func() error {
				missing, err := s.findMissing(ctx, permit, next, catalog, objects)
				for _, on := range missing {
					warnings[i] = append(warnings[i], fmt.Sprintf("%s %s does not exist; a grant on it gives nothing until it does", on.Kind, on))
				}
				if warnings[i] = model.SortedSet(warnings[i]); err != nil {
					warnings[i] = append(warnings[i], fmt.Sprintf("catalog %s did not say whether all that is granted in it exists: %s", name, fault.From(err).Message))
				}
				return nil
			})
		}
	}
	_ = group.Wait() // a failure has become a warning
	return slices.Concat(warnings...)
}

// grantedObjects lists what a file grants on within a catalog, under the names that the catalog uses.
func grantedObjects(catalog *model.Catalog, declared conf.Catalog) (objects []model.Securable) {
	for _, role := range declared.Roles {
		for _, grant := range role.Grants {
			if kind, name := grant.Object(); kind != model.KindCatalog {
				objects = append(objects, model.Securable{Kind: kind, Catalog: catalog.Name, Namespace: catalog.Fold(grant.Namespace), Name: catalog.FoldName(name)})
			}
		}
	}
	return objects
}

// findMissing opens a connection of its own, because a plan's settings are not stored. After a failure, it returns what it has found.
func (s Session) findMissing(ctx context.Context, permit policy.Permit, next *model.Directory, catalog *model.Catalog,
	objects []model.Securable,
) (missing []model.Securable, _ error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	opened, err := s.Broker().Catalogs().Build(permit, catalog)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	lookup := &objectLookup{Catalog: opened, directory: next, known: map[model.ObjectKey]bool{}}
	for _, on := range objects {
		// One mistyped namespace gets one warning, however many tables are granted in it.
		for _, step := range []model.Securable{model.NamespaceNamed(on.Catalog, on.Namespace), on} {
			exists, err := lookup.exists(ctx, step)
			if err != nil {
				return missing, err
			}
			if !exists {
				missing = append(missing, step)
				break
			}
		}
	}
	return missing, nil
}

// objectLookup asks a catalog for its objects with one listing for each namespace, since a file may grant on thousands.
type objectLookup struct {
	*registry.Catalog
	directory *model.Directory
	known     map[model.ObjectKey]bool
}

func (l *objectLookup) exists(ctx context.Context, on model.Securable) (exists bool, err error) {
	if exists, known := l.known[on.Key()]; known {
		return exists, nil
	}
	switch on.Kind {
	case model.KindPolicy:
		exists = l.directory.Policies[on.Key()] != nil
	case model.KindNamespace:
		_, err = l.Backend.LoadNamespace(ctx, on.Namespace)
		exists = err == nil
	default:
		if err = l.list(ctx, on); err == nil {
			exists = l.known[on.Key()]
		}
		// A listing of tables leaves out those that are not Iceberg's, and they take the same grants.
		if err == nil && !exists && on.Kind == model.KindTable && l.Generic != nil {
			_, err = l.Generic.LoadGeneric(ctx, on.Ident())
			exists = err == nil
		}
	}
	if fault.IsAbsent(err) || fault.Is(err, fault.Unsupported) {
		err = nil
	}
	l.known[on.Key()] = exists
	return exists, err
}

// list notes every object of one's kind in its namespace, unless that has been done.
func (l *objectLookup) list(ctx context.Context, on model.Securable) error {
	on.Name = ""
	if l.known[on.Key()] {
		return nil
	}
	l.known[on.Key()] = true
	listing, err := l.Backend.List(ctx, on.Kind, on.Namespace, backends.Page{})
	for _, on.Name = range listing.Names {
		l.known[on.Key()] = true
	}
	return err
}
