package backends

import (
	"context"
	"iter"

	"icebroker/internal/model"
)

// Surveyor tells the inventory what a catalog holds, cheaply enough to ask about every table. Its methods follow
// Backend's rules for names and errors, and leave nothing in any cache.
type Surveyor interface {
	// Survey yields everything in a namespace that has files: tables, views, and an upstream's tables that are not
	// Iceberg's. It reads no file, and stops after an error.
	Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error]
	// Sight is Survey for one name. The result has no Kind if nothing with files has the name.
	Sight(ctx context.Context, id model.Ident) (model.Sighting, error)
	// Examine reads the metadata of a table or view that was sighted, and returns it with its fingerprint. It returns no
	// object if the fingerprint is the known one.
	Examine(ctx context.Context, sighting model.Sighting, known string) (object *Object, fingerprint string, err error)
	// Changes reads the upstream's own log of changes after a cursor, which is empty at first.
	Changes(ctx context.Context, cursor string) (model.Changes, error)
}
