package turns

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/internal/store"
)

const (
	scope = "/turns"
	// landingTime is how long after it was sent a commit can still be applied.
	landingTime = 10 * time.Minute
	// maxUnconfirmed bounds the size of a record. Past it, the oldest commit is forgotten.
	maxUnconfirmed = 1000
)

// record is the stored state of one table's turn. A table has one only while it is not empty.
type record struct {
	version store.Version

	Holder entry `json:"holder,omitzero"`
	// Next is a replica that waits. Without it, a busy replica would take every turn.
	Next entry `json:"next,omitzero"`
	// Unconfirmed lists the commits that may still be applied. A commit is listed before it is sent, in case its
	// replica dies. An applied commit stays if its upstream keeps no proof of it.
	Unconfirmed []entry `json:"unconfirmed,omitempty"`
}

// entry is the id of a replica or the digest of a commit, which counts until a given time.
type entry struct {
	ID      string `json:"id"`
	UntilMS int64  `json:"until-ms"`
}

func entryFor(id string, duration time.Duration) entry {
	return entry{id, time.Now().Add(duration).UnixMilli()}
}

func (e entry) lapsedBy(now time.Time) bool { return e.UntilMS <= now.UnixMilli() }

// bars reports whether the entry gives the turn to another replica.
func (e entry) bars(replica string) bool { return e.ID != replica && !e.lapsedBy(time.Now()) }

func (r *record) isEmptyBy(now time.Time) bool {
	return r.Holder.lapsedBy(now) && r.Next.lapsedBy(now) &&
		!slices.ContainsFunc(r.Unconfirmed, func(e entry) bool { return !e.lapsedBy(now) })
}

// list adds a commit to the unconfirmed ones, and reports whether it was among them.
func (r *record) list(digest string) (wasListed bool) {
	r.Unconfirmed = slices.DeleteFunc(slices.Clone(r.Unconfirmed), func(e entry) bool { return e.lapsedBy(time.Now()) })
	wasListed = r.unlist(digest)
	r.Unconfirmed = append(r.Unconfirmed[max(0, len(r.Unconfirmed)+1-maxUnconfirmed):], entryFor(digest, landingTime))
	return wasListed
}

func (r *record) unlist(digest string) (wasListed bool) {
	before := len(r.Unconfirmed)
	r.Unconfirmed = slices.DeleteFunc(slices.Clone(r.Unconfirmed), func(e entry) bool { return e.ID == digest })
	return len(r.Unconfirmed) < before
}

func decode(stored store.Record) (r record, err error) {
	if r.version = stored.Version; r.version != store.Absent {
		err = json.Unmarshal(stored.Value, &r)
	}
	return r, err
}

func (r *record) write(name string) (write store.Write, err error) {
	write = store.Write{Action: store.Delete, Key: store.Key{Scope: scope, Name: name}, Expect: r.version}
	if !r.isEmptyBy(time.Now()) {
		write.Action = store.Put
		write.Value, err = json.Marshal(r)
	}
	return write, err
}

// Sweep removes the records in which everything has lapsed by a given time.
func (r *Replica) Sweep(ctx context.Context, now time.Time) error {
	for stored, err := range store.Each(ctx, r.store, store.Range{Scope: scope}) {
		if err != nil {
			return err
		}
		if turn, err := decode(stored); err == nil && !turn.isEmptyBy(now) {
			continue
		}
		_, err = r.store.Apply(ctx, store.Batch{Writes: []store.Write{{Action: store.Delete, Key: stored.Key, Expect: stored.Version}}})
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
