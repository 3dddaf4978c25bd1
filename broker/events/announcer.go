package events

import (
	"context"
	"errors"
	"time"

	"icebroker/broker/changes"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// announceAttempts is how often the events of a change that is made already are offered to the store.
const announceAttempts = 3

// announcer implements changes.Announcer.
type announcer struct {
	*Outbox
	realm     string
	directory *model.Directory
	// origin is zero for changes that were observed.
	origin Origin
}

// Announcer returns what stores the events of the request that entry describes, or nil if no sink watches any of the
// catalogs. A change that no backend call describes, such as a move, is given to its Announce.
func (o *Outbox) Announcer(directory *model.Directory, entry *history.Entry, catalogs ...string) changes.Announcer {
	if !IsWatched(directory, catalogs...) {
		return nil
	}
	return &announcer{o, entry.Realm, directory, Origin{entry.Principal, entry.Actor, entry.Operation, entry.RequestID}}
}

// IsWatched reports whether a sink may want events of any of the catalogs.
func IsWatched(directory *model.Directory, catalogs ...string) bool {
	for _, sink := range SinksOf(directory) {
		for _, catalog := range catalogs {
			if Watches(&sink, catalog) {
				return true
			}
		}
	}
	return false
}

func (a *announcer) Writes(ctx context.Context, all []changes.Change) ([]store.Write, error) {
	d := a.draft(a.realm, a.directory)
	for _, change := range all {
		if change.Generic {
			change.Kind = model.KindGenericTable
		}
		t := &telling{draft: d, Change: change, origin: a.origin}
		var err error
		if t.from, err = a.headOf(ctx, d, change.Securable); err == nil && change.To != nil {
			t.to, err = a.headOf(ctx, d, *change.To)
		}
		if err == nil {
			err = t.consultInventory(ctx)
		}
		if err != nil {
			return nil, err
		}
		t.tell()
	}
	return d.writes(), nil
}

func (a *announcer) headOf(ctx context.Context, d *draft, on model.Securable) (*head, error) {
	catalog := a.directory.Catalogs[on.Catalog]
	if catalog == nil {
		return nil, fault.NoSuchCatalog.New("Catalog does not exist: %s", on.Catalog)
	}
	return d.head(ctx, headKey(catalog.ID, on.Kind, on.Ident()))
}

func (a *announcer) Stored() { a.wake(a.realm, a.directory) }

// Announce may store an event twice, if the store applies a batch without confirming it.
func (a *announcer) Announce(ctx context.Context, all []changes.Change) (err error) {
	var writes []store.Write
	for attempt := range announceAttempts {
		time.Sleep(time.Duration(attempt) * 100 * time.Millisecond)
		if writes == nil || errors.Is(err, store.ErrConflict) {
			if writes, err = a.Writes(ctx, all); err != nil {
				continue
			}
		}
		if len(writes) > 0 {
			_, err = a.store.Apply(ctx, store.Batch{Writes: writes})
		}
		if err == nil {
			a.Stored()
			return nil
		}
	}
	return err
}
