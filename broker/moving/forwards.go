// Package moving takes tables and views from one catalog to another, and leads their old names to the new ones.
//
// A Forward is the record of one old name. It is stored before anything changes, and says at every moment how far the move
// has come, so that any replica can finish it (steps.go). Requests for the name wait while it is in doubt. A Mover runs the
// moves of a table or a namespace as one background job (job.go), after checks that change nothing (check.go).
//
// It may import broker/jobs, backends, backends/registry and the layers beneath them.
package moving

import (
	"context"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

const (
	// patience outlasts the lease of a job whose replica has died.
	patience = 45 * time.Second
	maxHops  = 16
	// hiddenPrefix begins the name that a table has at its source while it moves.
	hiddenPrefix = "icebroker_moving_"
)

// IsHidden reports whether a name is one that only a move may use.
func IsHidden(name string) bool { return strings.HasPrefix(name, hiddenPrefix) }

type phase string

const (
	// leaving: the table is at its old name, at its hidden name, or at that and its new name.
	leaving phase = "leaving"
	// returning: it has certainly not arrived, and goes back to its old name.
	returning phase = "returning"
	// switched: it is served from its new name, and the source may still have the hidden one.
	switched phase = "switched"
	done     phase = "done"
	// void: the name is the source's own again. The record stays, so that a request can tell that it met a move.
	void phase = "void"
)

// Forward leads from a name that a table or view has left to the one that it got.
type Forward struct {
	From model.Securable `json:"from"`
	To   model.Securable `json:"to"`
	// ToID is the id of To's catalog. Neither a later catalog nor a later table of that name is reached through the forward.
	ToID string `json:"to-id"`
	UUID string `json:"uuid"`

	Phase  phase  `json:"phase"`
	Job    string `json:"job"`
	Hidden string `json:"hidden"`
	// Attempts counts those at the present move. SentMS is when the last registration went out that may have been applied.
	Attempts int   `json:"attempts"`
	SentMS   int64 `json:"sent-ms,omitzero"`
	// Replaces is the version of the forward that the new name has from an earlier move of the same table.
	Replaces store.Version `json:"replaces,omitzero"`
	// Annotations are what only a metastore or Glue held. They stay here, for a destination that has no place for them.
	Annotations *model.Annotations `json:"annotations,omitempty"`
	// Problem says why the move was undone, or what it left behind.
	Problem string `json:"problem,omitempty"`

	key     store.Key
	version store.Version
}

func (f *Forward) leads() bool   { return f.Phase == switched || f.Phase == done }
func (f *Forward) inDoubt() bool { return f.Phase == leaving || f.Phase == returning }

func forwardKey(catalogID string, id model.Ident) store.Key {
	return store.Key{Scope: catalogID + "/forwards", Name: store.Digest(id.Namespace.Key()) + store.Digest(id.Name)}
}

func decode(record store.Record) (*Forward, error) {
	f := &Forward{Phase: void, key: record.Key, version: record.Version}
	if record.Version == store.Absent {
		return f, nil
	}
	return f, json.Unmarshal(record.Value, f)
}

// get returns a void Forward for a name that has none.
func (m *Mover) get(ctx context.Context, key store.Key) (*Forward, error) {
	record, err := m.Store.Get(ctx, key)
	if record.Key = key; err != nil {
		return nil, err
	}
	return decode(record)
}

// getShared is get for the path of every request. Its result must not be changed.
func (m *Mover) getShared(ctx context.Context, key store.Key) (*Forward, error) {
	record, err := m.Store.Get(ctx, key)
	if err != nil || record.Version == store.Absent {
		return noForward, err
	}
	return cache.Local(m.Cache, key.Scope+key.Name+strconv.FormatInt(int64(record.Version), 36), func() (*Forward, int, error) {
		f, err := decode(record)
		return f, len(record.Value), err
	})
}

var noForward = &Forward{Phase: void, version: store.Absent}

// save stores forwards together, provided that none has changed since it was read.
func (m *Mover) save(ctx context.Context, forwards ...*Forward) error {
	writes, err := writesOf(forwards...)
	if err != nil {
		return err
	}
	version, err := m.Store.Apply(ctx, store.Batch{Writes: writes})
	for _, f := range forwards {
		if err == nil {
			f.version = version
		}
	}
	return err
}

func writesOf(forwards ...*Forward) (writes []store.Write, _ error) {
	for _, f := range forwards {
		value, err := json.Marshal(f)
		if err != nil {
			return nil, err
		}
		writes = append(writes, store.Write{Key: f.key, Expect: f.version, Value: value})
	}
	return writes, nil
}

// each yields a catalog's forwards whose keys have a prefix.
func (m *Mover) each(ctx context.Context, catalogID, prefix string) iter.Seq2[*Forward, error] {
	return func(yield func(*Forward, error) bool) {
		for record, err := range store.Each(ctx, m.Store, store.Range{Scope: forwardKey(catalogID, model.Ident{}).Scope, Prefix: prefix}) {
			var f *Forward
			if err == nil {
				f, err = decode(record)
			}
			if !yield(f, err) || err != nil {
				return
			}
		}
	}
}

// Route is where a name leads.
type Route struct {
	// To has the kind of what was moved. It has no catalog if that has been deleted.
	To model.Securable
	// UUID is empty if the name has no forward.
	UUID string
	// Stamp differs once any move has touched the route.
	Stamp store.Version
}

// Route follows the forwards from a folded name. It waits for a move that is under way.
func (m *Mover) Route(ctx context.Context, directory *model.Directory, from model.Securable) (Route, error) {
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		route, inDoubt, err := m.follow(ctx, directory, from)
		if !inDoubt {
			return route, err
		}
		if !sleep(ctx, pause) || time.Since(began) > patience {
			return Route{}, fault.Unavailable.New("%s is being moved to another catalog; nothing was changed, so try again shortly", from)
		}
	}
}

func (m *Mover) follow(ctx context.Context, directory *model.Directory, from model.Securable) (route Route, inDoubt bool, _ error) {
	route.To = from
	for hops := 0; hops < maxHops && directory.Forwarding[route.To.Catalog]; hops++ {
		f, err := m.getShared(ctx, forwardKey(directory.Catalogs[route.To.Catalog].ID, route.To.Ident()))
		if err != nil || f.inDoubt() {
			return route, err == nil, err
		}
		if route.Stamp ^= f.version; !f.leads() || hops > 0 && f.UUID != route.UUID {
			break
		}
		route.To, route.UUID = f.To, f.UUID
		if catalog := directory.Catalogs[f.To.Catalog]; catalog == nil || catalog.ID != f.ToID {
			route.To.Catalog = ""
		}
	}
	return route, false, nil
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// In returns the forwards of a namespace's own names, those of moves under way included.
func (m *Mover) In(ctx context.Context, catalogID string, namespace model.Namespace) ([]*Forward, error) {
	return m.where(ctx, catalogID, store.Digest(namespace.Key()), func(*Forward) bool { return true })
}

// Beneath returns the forwards at or beneath a folded path in a catalog.
func (m *Mover) Beneath(ctx context.Context, catalogID string, path model.Namespace) ([]*Forward, error) {
	return m.where(ctx, catalogID, "", func(f *Forward) bool { return path.Contains(f.From.Namespace.Child(f.From.Name)) })
}

func (m *Mover) where(ctx context.Context, catalogID, prefix string, wanted func(*Forward) bool) (found []*Forward, _ error) {
	for f, err := range m.each(ctx, catalogID, prefix) {
		if err != nil {
			return nil, err
		}
		if f.Phase != void && wanted(f) {
			found = append(found, f)
		}
	}
	return found, nil
}
