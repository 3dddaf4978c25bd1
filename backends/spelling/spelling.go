// Package spelling finds the spelling under which an upstream keeps a name.
//
// Some REST catalogs take ORDERS for orders, and no reply says so. Grants, policies and settings compare names exactly,
// so a request must be judged under the one spelling that the upstream lists. A Speller first finds out whether a
// namespace tells letter case apart, and asks nothing more about one that does.
//
// It may import backends and internal.
package spelling

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

const (
	// caseLifetime is how long it is believed that a namespace does, or does not, tell letter case apart.
	caseLifetime = time.Hour
	// nameLifetime is how long the names in a namespace that does not are believed.
	nameLifetime = time.Minute
	// These bound the memory for all catalogs.
	maxEntries   = 20_000
	listingBytes = 32 << 20
)

// Speller spells the names of one backend.
type Speller struct{ backend backends.Backend }

// New returns the Speller of a guarded backend.
func New(backend backends.Backend) *Speller { return &Speller{backend} }

// level stands for the objects of one kind directly in one namespace. Each is judged alone, because an upstream may
// itself be made of several catalogs.
type level struct {
	speller *Speller
	parent  string
	kind    model.Kind
}

type askedName struct {
	level
	name string
}

type memory struct {
	tellsCaseApart *otter.Cache[level, bool]
	// listings are sorted.
	listings *otter.Cache[level, []string]
	// unlisted holds the own spelling of names that a listing does not have.
	unlisted *otter.Cache[askedName, string]
}

var known = sync.OnceValue(func() memory {
	return memory{
		otter.Must(&otter.Options[level, bool]{MaximumSize: maxEntries, ExpiryCalculator: otter.ExpiryWriting[level, bool](caseLifetime)}),
		otter.Must(&otter.Options[level, []string]{
			MaximumWeight:    listingBytes,
			ExpiryCalculator: otter.ExpiryWriting[level, []string](nameLifetime),
			Weigher: func(_ level, names []string) uint32 {
				size := 256
				for _, name := range names {
					size += len(name) + 16
				}
				return uint32(size)
			},
		}),
		otter.Must(&otter.Options[askedName, string]{MaximumSize: maxEntries, ExpiryCalculator: otter.ExpiryWriting[askedName, string](nameLifetime)}),
	}
})

// Spell returns an object's name as the upstream lists it. The parts that do not exist stay as they are. With afresh,
// no earlier listing is believed.
func (s *Speller) Spell(ctx context.Context, on model.Securable, afresh bool) (_ model.Securable, err error) {
	on.Namespace = slices.Clone(on.Namespace)
	for i, name := range on.Namespace {
		if on.Namespace[i], err = s.spell(ctx, model.KindNamespace, on.Namespace[:i], name, afresh); err != nil {
			return on, err
		}
	}
	if on.Kind == model.KindTable || on.Kind == model.KindView {
		on.Name, err = s.spell(ctx, on.Kind, on.Namespace, on.Name, afresh)
	}
	return on, err
}

func (s *Speller) spell(ctx context.Context, kind model.Kind, parent model.Namespace, name string, afresh bool) (string, error) {
	at := level{s, parent.Key(), kind}
	if apart, _ := known().tellsCaseApart.GetIfPresent(at.forCase()); apart {
		return name, nil
	}
	if afresh {
		defer known().listings.Invalidate(at) // the request is about to change the names
		return at.ask(ctx, name)
	}
	if listed, _ := known().listings.GetIfPresent(at); has(listed, name) {
		return name, nil
	}
	if own, found := known().unlisted.GetIfPresent(askedName{at, name}); found {
		return own, nil
	}
	return at.ask(ctx, name)
}

// forCase joins views to tables, with which they share their names.
func (l level) forCase() level {
	if l.kind == model.KindView {
		l.kind = model.KindTable
	}
	return l
}

// ask goes on to the listing if the object cannot be read, so that a broken table can still be dropped.
func (l level) ask(ctx context.Context, name string) (string, error) {
	unreadable := l.exists(ctx, name)
	switch {
	case fault.IsAbsent(unreadable):
		return name, nil
	case errors.Is(unreadable, context.DeadlineExceeded):
		return "", unreadable
	case unreadable == nil && l.provesCaseMatters(ctx, name):
		known().tellsCaseApart.Set(l.forCase(), true)
		return name, nil
	}
	listed, err := l.list(ctx)
	switch {
	case errors.Is(err, backends.ErrDenied) && errors.Is(unreadable, backends.ErrDenied):
		// The broker's identity may have rights on a table, and none on the namespaces above it.
		known().unlisted.Set(askedName{l, name}, name)
		return name, nil
	case fault.IsRefusal(err) && fault.IsRefusal(unreadable):
		return name, nil // the request's own refusal says more
	case err != nil:
		return "", err
	}
	known().listings.Set(l, listed)
	if other := inOtherCase(name); other != name && unreadable == nil {
		known().tellsCaseApart.Set(l.forCase(), has(listed, name) && has(listed, other))
	}
	switch {
	case has(listed, name), fault.IsRefusal(unreadable) && indexIgnoringCase(listed, name) < 0:
		return name, nil
	case unreadable != nil:
		return "", unreadable
	}
	return l.findOwn(ctx, name, listed)
}

// provesCaseMatters reports whether a name that exists is absent in another case.
func (l level) provesCaseMatters(ctx context.Context, name string) bool {
	if _, ignored := known().tellsCaseApart.GetIfPresent(l.forCase()); ignored {
		return false
	}
	other := inOtherCase(name)
	return other != name && fault.IsRefusal(l.exists(ctx, other)) && l.exists(ctx, name) == nil // it may have just been dropped
}

// findOwn spells a name that the upstream knows but does not list. A collation may ignore more than case, such as
// invisible characters, and a name that relies on that is absent.
func (l level) findOwn(ctx context.Context, name string, listed []string) (string, error) {
	if err := l.exists(ctx, name); err != nil { // a name that has just been dropped must not lead to its neighbour
		return "", err
	}
	i := indexIgnoringCase(listed, name)
	switch parent := model.NamespaceFromKey(l.parent); {
	case i >= 0:
		known().unlisted.Set(askedName{l, name}, listed[i])
		return listed[i], nil
	case l.kind == model.KindNamespace:
		return "", model.MissingNamespace(parent.Child(name))
	default:
		return "", model.Missing(l.kind, model.Ident{Namespace: parent, Name: name})
	}
}

func (l level) exists(ctx context.Context, name string) error {
	parent := model.NamespaceFromKey(l.parent)
	if l.kind != model.KindNamespace {
		return l.speller.backend.Exists(ctx, l.kind, model.Ident{Namespace: parent, Name: name})
	}
	_, err := l.speller.backend.LoadNamespace(ctx, parent.Child(name))
	return err
}

func (l level) list(ctx context.Context) (_ []string, err error) {
	var listing backends.Listing
	if parent := model.NamespaceFromKey(l.parent); l.kind == model.KindNamespace {
		listing, err = l.speller.backend.ListNamespaces(ctx, parent, backends.Page{})
	} else {
		listing, err = l.speller.backend.List(ctx, l.kind, parent, backends.Page{})
	}
	slices.Sort(listing.Names)
	return listing.Names, err
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

func indexIgnoringCase(names []string, name string) int {
	return slices.IndexFunc(names, func(own string) bool { return strings.EqualFold(own, name) })
}

// inOtherCase changes only ASCII letters, on whose case all collations agree.
func inOtherCase(name string) string {
	other := []byte(name)
	for i, c := range other {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' {
			other[i] ^= 'a' ^ 'A'
		}
	}
	return string(other)
}
