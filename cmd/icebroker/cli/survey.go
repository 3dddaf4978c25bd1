package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
)

const (
	surveyCallTimeout = 30 * time.Second
	surveyConcurrency = 8
)

// survey finds where a live catalog keeps its tables. It reads no file, so it needs no storage credentials.
type survey struct {
	Namespaces int `json:"namespaces"`
	Tables     int `json:"tables"`
	// Prefixes are directories that hold all the tables, the one with the most first.
	Prefixes []string `json:"prefixes"`
	// Skipped says what could not be looked at, and why.
	Skipped []string `json:"skipped,omitempty"`

	mu     sync.Mutex
	places []location.Location
	// storageProperties holds the storage settings that a REST upstream gives its clients.
	storageProperties map[string]string
}

// upstream is the live catalog that a survey looks at.
type upstream struct{ registry.Explorer }

// ListNamespaces adds the deadline that a broker's guard would.
func (u upstream) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyCallTimeout)
	defer cancel()
	listing, err := u.Lister.ListNamespaces(ctx, parent, page)
	if len(parent) > 0 && fault.IsRefusal(err) {
		return backends.Listing{}, nil // a catalog without nested namespaces
	}
	return listing, err
}

func (s *survey) progress() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("Looked at %s in %s", count(s.Tables, "table"), count(s.Namespaces, "namespace"))
}

func (s *survey) scan(ctx context.Context, catalog *model.Catalog) error {
	explorer, err := registry.Explore(catalog)
	if err != nil {
		return err
	}
	u := upstream{explorer}
	defer u.Close()
	var namespaces []model.Namespace
	for namespace, err := range backends.Namespaces(ctx, u) {
		if err != nil {
			return err
		}
		if err := s.scanNamespace(ctx, u, namespace); err != nil {
			return err
		}
		namespaces = append(namespaces, namespace)
	}
	// Without a table, only the namespaces tell where the warehouse is.
	for i := 0; i < len(namespaces) && s.Tables == 0; i++ {
		ctx, cancel := context.WithTimeout(ctx, surveyCallTimeout)
		properties, _ := u.LoadNamespace(ctx, namespaces[i])
		cancel()
		if place, err := location.Parse(properties["location"]); err == nil {
			place.Path = strings.TrimPrefix(place.Path+"/table", "/")
			s.places = append(s.places, place)
		}
	}
	s.Prefixes = commonPrefixes(s.places)
	slices.Sort(s.Skipped)
	return ctx.Err()
}

func (s *survey) scanNamespace(ctx context.Context, u upstream, namespace model.Namespace) error {
	listCtx, cancel := context.WithTimeout(ctx, surveyCallTimeout)
	defer cancel()
	listing, err := u.List(listCtx, model.KindTable, namespace, backends.Page{})
	if err != nil && !fault.IsAbsent(err) {
		return fmt.Errorf("listing %s: %w", namespace, err)
	}
	var tables errgroup.Group
	tables.SetLimit(surveyConcurrency)
	for _, name := range listing.Names {
		tables.Go(func() error {
			callCtx, cancel := context.WithTimeout(ctx, surveyCallTimeout)
			defer cancel()
			id := model.Ident{Namespace: namespace, Name: name}
			places, properties, err := u.Locate(callCtx, id)
			s.add(id, places, properties, err)
			return ctx.Err()
		})
	}
	err = tables.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Namespaces++
	return err
}

func (s *survey) add(id model.Ident, texts []string, properties map[string]string, failure error) {
	places, err := location.ParseSet(texts...)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err = cmp.Or(failure, err); err != nil {
		s.Skipped = append(s.Skipped, fmt.Sprintf("%s: %v", id, err))
		return
	}
	s.Tables, s.places = s.Tables+1, append(s.places, places...)
	if len(s.storageProperties) == 0 {
		s.storageProperties = properties
	}
}

// commonPrefixes returns, for each top-level directory of each bucket, the deepest directory above all of its tables.
// So it allows a whole bucket only if a table is the whole bucket.
func commonPrefixes(tables []location.Location) []string {
	prefixes, uses := map[location.Location]location.Location{}, map[location.Location]int{}
	for _, table := range tables {
		top, above := table, table
		top.Path, _, _ = strings.Cut(table.Path, "/")
		if table != top {
			above, _ = table.Parent()
		}
		prefix, known := prefixes[top]
		if !known {
			prefix = above
		}
		for !prefix.Contains(above) {
			prefix, _ = prefix.Parent()
		}
		prefixes[top] = prefix
		uses[top]++
	}
	texts := []string{}
	for _, top := range slices.SortedFunc(maps.Keys(prefixes), func(a, b location.Location) int {
		return cmp.Or(cmp.Compare(uses[b], uses[a]), cmp.Compare(a.String(), b.String()))
	}) {
		texts = append(texts, prefixes[top].String())
	}
	return texts
}
