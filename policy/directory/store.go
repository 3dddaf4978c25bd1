// Package directory stores each realm's principals, roles, grants, catalogs and policies.
//
// A Store reads a realm as a Snapshot, which never changes and holds every edit that was acknowledged before it was
// asked for. Store.Edit changes a realm in one transaction, and logs a ChangeRecord with it. Records are encrypted.
// A Roster lists the replicas that share the store. The package decides nothing about who may do what.
//
// It may import cache and internal.
package directory

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/seal"
	"icebroker/internal/settings"
	"icebroker/internal/store"
)

// Store holds every realm's directory. It is safe for concurrent use.
type Store struct {
	// Witness, if there is one, is set before the first edit.
	Witness Witness

	records store.Store
	cache   *cache.Cache
	keys    *seal.Keyring
	realms  sync.Map // name → *realm
}

// NewStore does not touch records. With a cache, which may be nil, replicas share a directory that one of them has read.
func NewStore(records store.Store, c *cache.Cache, keys *seal.Keyring) *Store {
	return &Store{records: records, cache: c, keys: keys}
}

// Snapshot is one version of a realm's directory. It is shared, and holds secrets.
type Snapshot struct {
	Realm     string
	Directory *model.Directory

	head     store.Key
	version  store.Version
	sequence int64
	recent   []recentChange
}

func newSnapshot(realm string, version store.Version, content head, directory *model.Directory) *Snapshot {
	return &Snapshot{realm, directory, store.Key{Scope: directoryScope(realm), Name: headName}, version, content.Sequence, content.Recent}
}

// realm holds the latest snapshot that this process has seen.
type realm struct {
	latest atomic.Pointer[Snapshot]
	// replacingSnapshot is held while a snapshot is read or written, so that requests wait for it and do not read it too.
	replacingSnapshot *semaphore.Weighted
	// editing keeps this process's edits from conflicting with each other.
	editing *semaphore.Weighted
}

// A realm's directory is one scope: a record for each entry, and a head that every change replaces.
const (
	realmsScope = "/realms"
	headName    = "head"
)

func directoryScope(realm string) string { return realm + "/directory" }

// head is the content of the head record.
type head struct {
	// Sequence counts the realm's changes.
	Sequence int64          `json:"sequence"`
	Recent   []recentChange `json:"recent,omitempty"`
}

// storedDirectory is a directory as read from the store.
type storedDirectory struct {
	Version store.Version `json:"version"`
	Head    head          `json:"head"`
	Entries []entry       `json:"entries"`
}

// Directory returns a realm's current directory, which is shared and holds secrets. An unknown realm is fault.NotFound.
func (s *Store) Directory(ctx context.Context, realm string) (*model.Directory, error) {
	snapshot, err := s.Current(ctx, realm)
	if err != nil {
		return nil, err
	}
	return snapshot.Directory, nil
}

// Realms lists the realms' names in order.
func (s *Store) Realms(ctx context.Context) ([]string, error) {
	records, err := s.records.List(ctx, store.Range{Scope: realmsScope, NamesOnly: true})
	names := make([]string, len(records))
	for i, record := range records {
		names[i] = record.Name
	}
	return names, err
}

// Current returns a snapshot that holds every change acknowledged before the call.
func (s *Store) Current(ctx context.Context, name string) (*Snapshot, error) {
	name = cmp.Or(name, model.DefaultRealm)
	if snapshot, _, err := s.snapshotIfCurrent(ctx, name); snapshot != nil || err != nil {
		return snapshot, err
	}
	r := s.realm(name)
	if err := r.replacingSnapshot.Acquire(ctx, 1); err != nil {
		return nil, fault.Unavailable.Wrap(err, "The realm's directory is still loading")
	}
	defer r.replacingSnapshot.Release(1)
	snapshot, latest, err := s.snapshotIfCurrent(ctx, name)
	if snapshot != nil || err != nil {
		return snapshot, err
	}
	if snapshot, err = s.load(ctx, name, r.latest.Load(), latest); err == nil {
		r.latest.Store(snapshot)
	}
	return snapshot, err
}

// snapshotIfCurrent reads the head, and returns the snapshot in memory if it is of that version.
func (s *Store) snapshotIfCurrent(ctx context.Context, name string) (*Snapshot, store.Record, error) {
	var snapshot *Snapshot
	var key store.Key
	if known, ok := s.realms.Load(name); ok {
		snapshot = known.(*realm).latest.Load()
	}
	switch {
	case snapshot != nil:
		key = snapshot.head
	case model.CheckRealmName(name) != nil:
		return nil, store.Record{}, ErrNoRealm
	default:
		key = store.Key{Scope: directoryScope(name), Name: headName}
	}
	record, err := s.records.Get(ctx, key)
	switch {
	case err != nil:
		return nil, store.Record{}, err
	case record.Version == store.Absent:
		return nil, store.Record{}, ErrNoRealm
	case snapshot != nil && snapshot.version == record.Version:
		return snapshot, record, nil
	}
	return nil, record, nil
}

// ErrNoRealm is the error for a realm that has never been edited.
var ErrNoRealm = fault.NotFound.New("Realm does not exist")

func (s *Store) realm(name string) *realm {
	known, _ := s.realms.LoadOrStore(name, &realm{replacingSnapshot: semaphore.NewWeighted(1), editing: semaphore.NewWeighted(1)})
	return known.(*realm)
}

// load returns the directory that a head stands for, or a later one. known may be nil.
func (s *Store) load(ctx context.Context, name string, known *Snapshot, latest store.Record) (*Snapshot, error) {
	if known != nil {
		var content head
		if err := s.unseal(latest, &content); err != nil {
			return nil, err
		}
		if snapshot, err := known.catchUp(latest.Version, content); snapshot != nil || err != nil {
			return snapshot, err
		}
	}
	stored, err := s.fetch(ctx, name, latest.Version)
	if err != nil {
		return nil, err
	}
	directory := new(model.Directory).Clone()
	for _, element := range stored.Entries {
		section, err := sectionNamed(name, element.Kind)
		if err != nil {
			return nil, err
		}
		if err := section.load(directory, element); err != nil {
			return nil, fmt.Errorf("reading a %s of realm %s: %w", element.Kind, name, err)
		}
	}
	return newSnapshot(name, stored.Version, stored.Head, directory), nil
}

// fetch reads a storedDirectory through the cache, so that only the first replica to need it asks the store.
func (s *Store) fetch(ctx context.Context, name string, version store.Version) (*storedDirectory, error) {
	if s.cache == nil {
		return s.read(ctx, name)
	}
	key := fmt.Sprintf("directory/%s/%d", name, version)
	defer s.cache.Forget(key) // in this process, the snapshot takes its place
	return cache.Fetch(ctx, s.cache, key,
		func(ctx context.Context) ([]byte, error) {
			stored, err := s.read(ctx, name)
			return settings.Encode(stored), err
		},
		func(raw []byte) (stored *storedDirectory, err error) {
			err = settings.Decode(raw, &stored)
			return stored, err
		})
}

func (s *Store) read(ctx context.Context, name string) (*storedDirectory, error) {
	records, err := s.records.List(ctx, store.Range{Scope: directoryScope(name)})
	if err != nil {
		return nil, err
	}
	stored := &storedDirectory{Entries: make([]entry, 0, len(records))}
	for _, record := range records {
		var into any = &stored.Head
		if record.Name == headName {
			stored.Version = record.Version
		} else {
			stored.Entries = append(stored.Entries, entry{})
			into = &stored.Entries[len(stored.Entries)-1]
		}
		if err := s.unseal(record, into); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// sealedWrite encrypts a value. The ciphertext is bound to its key, so that it cannot be moved to another record.
func (s *Store) sealedWrite(key store.Key, expect store.Version, value any) store.Write {
	return store.Write{Key: key, Expect: expect, Value: s.keys.Seal(key.Scope+"/"+key.Name, settings.Encode(value))}
}

func (s *Store) unseal(record store.Record, into any) error {
	plain, err := s.keys.Open(record.Scope+"/"+record.Name, record.Value)
	if err != nil {
		return fmt.Errorf("opening %s: %w", record.Scope, err)
	}
	return settings.Decode(plain, into)
}
