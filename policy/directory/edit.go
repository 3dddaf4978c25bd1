package directory

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

const (
	maxAttempts = 30
	resealPage  = 500
)

// Edit changes a realm's directory in one transaction, creating the realm if need be. edit gets a copy, in which it
// replaces, never alters, the entities that it changes; it runs again if another replica got in first, and must not
// call Edit. After Complete, that copy is the new directory: callers may read it once Edit returns, and no longer change it.
func (s *Store) Edit(ctx context.Context, realm string, change Change, edit func(*model.Directory) error) error {
	realm = cmp.Or(realm, model.DefaultRealm)
	if err := model.CheckRealmName(realm); err != nil {
		return err
	}
	r := s.realm(realm)
	if err := r.editing.Acquire(ctx, 1); err != nil {
		return fault.Unavailable.Wrap(err, "Other changes to the realm are still in progress")
	}
	defer r.editing.Release(1)
	return retryConflicts(func() error {
		base, err := s.Current(ctx, realm)
		if errors.Is(err, ErrNoRealm) {
			base, err = newSnapshot(realm, store.Absent, head{}, &model.Directory{}), nil
		}
		if err != nil {
			return err
		}
		next := base.Directory.Clone()
		addBuiltIns(base.Directory, next)
		if err := edit(next); err != nil {
			return err
		}
		if err := Complete(base.Directory, next); err != nil {
			return err
		}
		return s.write(ctx, r, base, next, change)
	})
}

func retryConflicts(attempt func() error) error {
	for attempts := 1; ; attempts++ {
		err := attempt()
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		if attempts == maxAttempts {
			return fault.CommitFailed.Wrap(err, "The realm is being changed by too many others; try again")
		}
		time.Sleep(rand.N(time.Duration(attempts) * 3 * time.Millisecond))
	}
}

func (s *Store) write(ctx context.Context, r *realm, base *Snapshot, next *model.Directory, change Change) error {
	differences := diffDirectories(base.Directory, next)
	if len(differences) == 0 {
		return nil
	}
	record := newChangeRecord(base.sequence+1, change, differences)
	content := head{record.Sequence, base.recentAfter(differences)}
	writes := []store.Write{
		s.sealedWrite(base.head, base.version, content),
		s.sealedWrite(changeKey(base.Realm, record.Sequence), store.Any, record),
	}
	writes = append(writes, noteDeletedCatalogs(base.Directory, next)...)
	if s.Witness != nil {
		witnessed, err := s.Witness(ctx, base.Realm, next, &record)
		if err != nil {
			return err
		}
		writes = append(writes, witnessed...)
	}
	if base.version == store.Absent {
		writes = append(writes, store.Write{Key: store.Key{Scope: realmsScope, Name: base.Realm}, Expect: store.Any, Value: []byte("{}")})
	}
	for _, changed := range differences {
		key := store.Key{Scope: base.head.Scope, Name: changed.name()}
		if changed.Value == nil {
			writes = append(writes, store.Write{Action: store.Delete, Key: key, Expect: store.Any})
		} else {
			writes = append(writes, s.sealedWrite(key, store.Any, changed.entry))
		}
	}
	if err := r.replacingSnapshot.Acquire(ctx, 1); err != nil {
		return fault.Unavailable.Wrap(err, "The realm's directory is still loading")
	}
	defer r.replacingSnapshot.Release(1)
	version, err := s.records.Apply(ctx, store.Batch{Writes: append(writes, change.Also.Writes...), Empty: change.Also.Empty})
	if err == nil {
		r.latest.Store(newSnapshot(base.Realm, version, content, next))
	}
	return err
}

// Reseal encrypts every realm's records again with the current key, after which older keys can be dropped.
func (s *Store) Reseal(ctx context.Context) error {
	realms, err := s.Realms(ctx)
	if err != nil {
		return err
	}
	for _, realm := range realms {
		for _, scope := range []string{directoryScope(realm), changesScope(realm)} {
			if err := retryConflicts(func() error { return s.resealScope(ctx, scope) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) resealScope(ctx context.Context, scope string) error {
	for after := ""; ; {
		records, err := s.records.List(ctx, store.Range{Scope: scope, After: after, Limit: resealPage})
		if err != nil || len(records) == 0 {
			return err
		}
		var batch store.Batch
		for _, record := range records {
			var content jsontext.Value
			if err := s.unseal(record, &content); err != nil {
				return err
			}
			batch.Writes = append(batch.Writes, s.sealedWrite(record.Key, record.Version, content))
			after = record.Name
		}
		if _, err := s.records.Apply(ctx, batch); err != nil {
			return err
		}
	}
}
