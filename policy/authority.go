// Package policy decides who a caller is and what they may do.
//
// An Authority turns a token into a Caller. A Caller, asked about an Operation on an object, gives a Permit, which no
// other package can make, and without which no backend is opened and no credential is minted. The subpackages keep the
// realms that these decisions rest on (directory), talk to identity providers and OPA (external), slow down the guessing
// of secrets (throttle), decide which files a table owns (locations), and mint storage credentials (vending).
//
// It may import cache, internal, and its directory, external and throttle.
package policy

import (
	"cmp"
	"context"
	"sync"
	"time"

	"icebroker/cache"
	"icebroker/internal/seal"
	"icebroker/internal/store"
	"icebroker/policy/directory"
	"icebroker/policy/external"
	"icebroker/policy/throttle"
)

// Options are what an Authority works with.
type Options struct {
	Store store.Store
	// Cache lets replicas share a directory that one of them has read. It may be nil.
	Cache *cache.Cache
	Keys  *seal.Keyring
	// FileRoots are where catalogs made through the API may use local files.
	FileRoots []string
	// TokenLifetime is an hour by default.
	TokenLifetime time.Duration
}

// Authority authenticates callers against every realm's directory. It is safe for concurrent use.
type Authority struct {
	*directory.Store
	options   Options
	snapshots sync.Map // realm → *snapshot
	throttle  *throttle.Guesses
	external  *external.Services
}

// New returns an Authority. It does not touch the store.
func New(options Options) *Authority {
	options.TokenLifetime = cmp.Or(options.TokenLifetime, time.Hour)
	return &Authority{
		Store:   directory.NewStore(options.Store, options.Cache, options.Keys),
		options: options, throttle: throttle.New(), external: external.NewServices(),
	}
}

// current returns a realm as it is now, with what has been derived from that version of it.
func (a *Authority) current(ctx context.Context, realm string) (*snapshot, error) {
	stored, err := a.Current(ctx, realm)
	if err != nil {
		return nil, err
	}
	if known, ok := a.snapshots.Load(stored.Realm); ok && known.(*snapshot).directory == stored.Directory {
		return known.(*snapshot), nil
	}
	state := newSnapshot(stored.Realm, stored.Directory)
	a.snapshots.Store(stored.Realm, state) // if an older snapshot overwrites this one, the next call rebuilds it
	return state, nil
}
