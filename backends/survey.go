package backends

import (
	"context"
	"iter"

	"icebroker/internal/model"
)

// Surveyor tells the inventory what a catalog holds, cheaply enough to ask about every table. Its methods follow
// Backend's rules for names and errors, and leave nothing in any cache.
type Surveyor interface {
	Records
	// Examine reads the metadata of a table or view that was sighted, and returns it with its fingerprint. It returns no
	// object if the fingerprint is the known one, and none for a generic table. The object may be newer than the sighting.
	Examine(ctx context.Context, sighting model.Sighting, known string) (object *Object, fingerprint string, err error)
}

// Records is the part of a Surveyor that reads no file.
type Records interface {
	// Survey yields everything in a namespace that has files: tables, views, and an upstream's tables that are not
	// Iceberg's. It stops after an error. It is no snapshot: a table that is renamed meanwhile may be missed.
	Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error]
	// Sight is Survey for one name. The result has no Kind if nothing with files has the name.
	Sight(ctx context.Context, id model.Ident) (model.Sighting, error)
	// Changes reads the upstream's own log of changes after a cursor, which is empty at first.
	Changes(ctx context.Context, cursor string) (model.Changes, error)
}

// Gate runs one of a Surveyor's calls to its upstream. A survey is too long for one deadline, so each call has its own,
// and nothing is held while the caller works on a sighting.
type Gate func(ctx context.Context, call func(context.Context) error) error

// OpenGate lets every call through.
func OpenGate(ctx context.Context, call func(context.Context) error) error { return call(ctx) }

// Through makes a call that has a result.
func Through[T any](ctx context.Context, gate Gate, call func(context.Context) (T, error)) (result T, err error) {
	err = gate(ctx, func(ctx context.Context) (err error) {
		result, err = call(ctx)
		return err
	})
	return result, err
}

// NoLog gives Changes to the Records of an upstream that keeps no log.
type NoLog struct{}

// Changes is never complete.
func (NoLog) Changes(context.Context, string) (model.Changes, error) { return model.Changes{}, nil }

// ObjectLister is the part of a backend, or of a driver, that SurveyByListing needs.
type ObjectLister interface {
	List(ctx context.Context, kind model.Kind, namespace model.Namespace, page Page) (Listing, error)
}

// SurveyByListing is Survey for an upstream that has nothing better than its listings. Its sightings hold only a name
// and a kind.
func SurveyByListing(ctx context.Context, gate Gate, lister ObjectLister, namespace model.Namespace) iter.Seq2[model.Sighting, error] {
	const pageSize = 1000
	return func(yield func(model.Sighting, error) bool) {
		for _, kind := range []model.Kind{model.KindTable, model.KindView} {
			for page, more := (Page{Size: pageSize}), true; more; more = page.Token != "" {
				listing, err := Through(ctx, gate, func(ctx context.Context) (Listing, error) { return lister.List(ctx, kind, namespace, page) })
				if err != nil {
					yield(model.Sighting{}, err)
					return
				}
				for _, name := range listing.Names {
					if !yield(model.Sighting{Ident: model.Ident{Namespace: namespace, Name: name}, Kind: kind}, nil) {
						return
					}
				}
				page.Token = listing.Next
			}
		}
	}
}
