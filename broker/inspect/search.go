package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// KindGeneric stands for a generic table in Browse and Search. Everywhere else it is a model.KindTable.
const KindGeneric model.Kind = "generic"

// BrowsedKinds lists what a namespace can hold.
var BrowsedKinds = []model.Kind{model.KindNamespace, model.KindTable, model.KindView, KindGeneric, model.KindPolicy}

// The limits of a search: the first two hold for each catalog.
const (
	searchMatches     = 100
	searchNamespaces  = 200
	searchTimeout     = 10 * time.Second
	searchConcurrency = 16
)

// Browse is List for any of BrowsedKinds. A kind that the backend does not support gives an empty list.
func (s Session) Browse(ctx context.Context, kind model.Kind, parent model.Securable, page backends.Page) (listing backends.Listing, err error) {
	top := broker.Resolve(s.Caller().Directory(), parent).Kind == model.KindCatalog
	switch {
	case top && kind != model.KindNamespace:
	case kind == KindGeneric:
		listing, err = s.ListGeneric(ctx, parent.Catalog, parent.Namespace, page)
	case kind == model.KindPolicy:
		listing, err = s.admin().ListPolicies(ctx, parent.Catalog, parent.Namespace, "", page)
	default:
		listing, err = s.List(ctx, kind, parent.Catalog, parent.Namespace, page)
	}
	if !top && errors.Is(err, fault.Unsupported) {
		err = nil
	}
	return listing, err
}

// Child names something that Browse listed.
func Child(parent model.Securable, kind model.Kind, name string) model.Securable {
	if kind == model.KindNamespace {
		return model.NamespaceNamed(parent.Catalog, parent.Namespace.Child(name))
	}
	return model.Securable{Kind: kind, Catalog: parent.Catalog, Namespace: parent.Namespace, Name: name}
}

// Found is what a search found in one catalog.
type Found struct {
	Catalog string
	Matches []model.Securable
	// Tables lists all tables and views that were met, for a caller that looks further into them.
	Tables []model.Securable
	// Incomplete says why there may be more, if there may.
	Incomplete string
}

// Search finds what the caller may see whose name holds a text, which may begin in the path before it, in one catalog or, if that is empty, in each that is
// not made of mounts. It is a series of listings, each authorized and audited. A sick upstream spoils only its own result.
func (s Session) Search(ctx context.Context, catalog, text string) ([]Found, error) {
	visible, err := s.admin().VisibleCatalogs(ctx)
	var results []Found
	for _, summary := range visible {
		if summary.Name == catalog || catalog == "" && !s.HasMounts(summary.Name) {
			results = append(results, Found{Catalog: summary.Name})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(searchConcurrency)
	for i := range results {
		own := As(new(*s.Session)) // a session serves one goroutine
		group.Go(func() error {
			own.searchCatalog(ctx, &results[i], strings.ToLower(text))
			return nil
		})
	}
	return results, cmp.Or(group.Wait(), err)
}

func (s Session) searchCatalog(ctx context.Context, found *Found, text string) {
	queue := []model.Securable{model.CatalogNamed(found.Catalog)}
	for i := 0; i < len(queue); i++ {
		if i > searchNamespaces {
			found.Incomplete = fmt.Sprintf("Only the first %d namespaces were searched", searchNamespaces)
			return
		}
		for _, kind := range BrowsedKinds {
			listing, err := s.Browse(ctx, kind, queue[i], backends.Page{})
			if ctx.Err() != nil {
				found.Incomplete = fmt.Sprintf("The search stopped after %s", searchTimeout)
				return
			} else if err != nil && !fault.IsAbsent(err) {
				found.Incomplete = fault.From(err).Message
				break
			}
			for _, name := range listing.Names {
				if kind == model.KindNamespace {
					queue = append(queue, Child(queue[i], kind, name))
				}
				if kind == model.KindTable || kind == model.KindView {
					found.Tables = append(found.Tables, Child(queue[i], kind, name))
				}
				if !endsInName(Child(queue[i], kind, name).String(), name, text) {
					continue
				}
				if len(found.Matches) == searchMatches {
					found.Incomplete = fmt.Sprintf("Only the first %d matches are shown", searchMatches)
					return
				}
				found.Matches = append(found.Matches, Child(queue[i], kind, name))
			}
		}
	}
}

// endsInName reports whether a path holds a lower-case text that reaches into its last name.
func endsInName(path, name, text string) bool {
	path, name = strings.ToLower(path), strings.ToLower(name)
	return strings.Contains(path[min(len(path), max(0, len(path)-len(name)-len(text)+1)):], text)
}
