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
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/policy/locations"
)

const (
	surveyCallTimeout = 30 * time.Second
	surveyConcurrency = 8
)

// survey finds where a live catalog keeps its tables. Without access to their files, it knows only the directories
// that the upstream names.
type survey struct {
	Namespaces int `json:"namespaces"`
	Tables     int `json:"tables"`
	// Prefixes are directories that hold all the tables, the one with the most first.
	Prefixes []string `json:"prefixes"`
	// Skipped says what could not be looked at, and why.
	Skipped []string `json:"skipped,omitempty"`
	// Unread counts the tables whose files could not be read, so that they may use further directories. UnreadBecause is
	// the reason for one of them.
	Unread        int    `json:"unread,omitzero"`
	UnreadBecause string `json:"unread-because,omitempty"`

	// doubt is what the upstream says about its having no tables.
	doubt  *backends.Doubt
	files  *surveyFiles
	mu     sync.Mutex
	places []location.Location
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

func withDeadline(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, surveyCallTimeout)
	defer cancel()
	return call(ctx)
}

func (s *survey) progress() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("Looked at %s in %s", count(s.Tables, "table"), count(s.Namespaces, "namespace"))
}

func (s *survey) scan(ctx context.Context, catalog *model.Catalog) error {
	explorer, err := registry.Explore(catalog, withDeadline)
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
	if diagnoser, ok := u.Lister.(backends.Diagnoser); ok && len(s.places) == 0 && len(s.Skipped) == 0 {
		s.doubt, err = backends.Through(ctx, withDeadline, diagnoser.ExplainEmpty)
	}
	return cmp.Or(err, ctx.Err())
}

func (s *survey) scanNamespace(ctx context.Context, u upstream, namespace model.Namespace) (failure error) {
	var tables errgroup.Group
	tables.SetLimit(surveyConcurrency)
	for sighting, err := range u.Records.Survey(ctx, namespace) {
		if err == nil {
			tables.Go(func() error {
				s.visit(ctx, u, sighting)
				return ctx.Err()
			})
		} else if !fault.IsAbsent(err) {
			failure = fmt.Errorf("listing %s: %w", namespace, err)
		}
	}
	failure = cmp.Or(tables.Wait(), failure)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Namespaces++
	return failure
}

func (s *survey) visit(ctx context.Context, u upstream, sighting model.Sighting) {
	texts := locations.RecordedDirectories(sighting)
	var inUse location.Set
	var unread error
	if sighting.Kind != model.KindGenericTable {
		var state *locations.State
		if state, unread = s.load(ctx, u, sighting); unread == nil {
			texts = append(texts, state.Locations()...)
			inUse, unread = locations.PlacesInUse(ctx, state, s.files.readerBeside(state.Location))
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var invalid error
	for _, text := range texts {
		if place, err := location.Parse(text); err != nil {
			invalid = err
		} else if !slices.Contains(inUse, place) {
			inUse = append(inUse, place)
		}
	}
	if invalid != nil || len(inUse) == 0 {
		s.Skipped = append(s.Skipped, fmt.Sprintf("%s: %v", sighting.Ident, cmp.Or(invalid, unread)))
	} else if unread != nil {
		s.Unread, s.UnreadBecause = s.Unread+1, fmt.Sprintf("%s: %s", sighting.Ident, fault.InFull(unread))
	}
	if s.places = append(s.places, inUse...); len(inUse) > 0 && sighting.Kind != model.KindView {
		s.Tables++
	}
}

func (s *survey) load(ctx context.Context, u upstream, sighting model.Sighting) (*locations.State, error) {
	if u.Load == nil {
		document, err := s.files.readerBeside(sighting.MetadataLocation)(ctx, sighting.MetadataLocation)
		if err == nil {
			document, err = metadata.Decode(document)
		}
		if err != nil {
			return nil, err
		}
		summary, err := metadata.Summarize(document)
		return &locations.State{Kind: sighting.Kind, Ident: sighting.Ident, Summary: summary, Metadata: document}, err
	}
	object, err := backends.Through(ctx, withDeadline, func(ctx context.Context) (*backends.Object, error) {
		return u.Load(ctx, sighting.Kind, sighting.Ident, backends.LoadOptions{})
	})
	if err != nil {
		return nil, err
	}
	s.files.learn(object.Config)
	return registry.StateOf(sighting.Kind, sighting.Ident, object)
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

func (s *survey) explainNoLocation() error {
	switch {
	case s.doubt != nil:
		return fmt.Errorf("%s. %s", s.doubt.Detail, s.doubt.Fix)
	case len(s.Skipped) > 0:
		return fmt.Errorf("no table is in a location that the broker can reach; %s", s.Skipped[0])
	}
	return fmt.Errorf("found %s, and no table or location to take a warehouse from; correct --remote-catalog, or write the file yourself", count(s.Namespaces, "namespace"))
}
