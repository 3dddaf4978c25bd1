package directory

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	"icebroker/internal/store"
)

// rosterScope holds one record for each replica.
const rosterScope = "/replicas"

// SilentBeats is how many of its own beats a replica waits before it strikes off another that has not beaten.
const SilentBeats = 10

// Roster is one replica's entry in the list of those that share a store, and its view of the others. An entry holds
// claims, which are texts that say what the replica runs.
//
// Silence is counted in the observer's own successful beats. So no clocks need agree, and an outage of the store, which
// silences everyone, strikes off nobody. A Roster is safe for concurrent use.
type Roster struct {
	store *Store
	key   store.Key

	mu     sync.Mutex
	claims []string
	// silence counts the beats for which each entry has kept its version.
	silence map[entryVersion]int
}

type entryVersion struct {
	name    string
	version store.Version
}

// rosterEntry is sealed, because a claim may be the digest of a secret.
type rosterEntry struct {
	Claims  []string `json:"claims"`
	Stopped bool     `json:"stopped,omitempty"`
}

// Claims is what the other replicas run.
type Claims struct {
	// Running holds the claims of those that are live, or not yet known to be dead.
	Running map[string]bool
	// JustStopped holds the claims of those that shut down within the last SilentBeats, perhaps only to restart.
	JustStopped map[string]bool
}

// NewRoster returns the roster of a new replica. It does not touch the store.
func (s *Store) NewRoster() *Roster {
	return &Roster{store: s, key: store.Key{Scope: rosterScope, Name: rand.Text()}}
}

// Claim adds to this replica's claims. Others see them once it returns.
func (r *Roster) Claim(ctx context.Context, claims []string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.replaceClaims(ctx, slices.Concat(r.claims, claims))
}

// ClaimOnly withdraws every other claim of this replica.
func (r *Roster) ClaimOnly(ctx context.Context, claims []string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.replaceClaims(ctx, claims)
}

func (r *Roster) replaceClaims(ctx context.Context, claims []string) error {
	if claims = slices.Compact(slices.Sorted(slices.Values(claims))); slices.Equal(claims, r.claims) {
		return nil
	}
	err := r.write(ctx, rosterEntry{Claims: claims})
	if err == nil {
		r.claims = claims
	}
	return err
}

func (r *Roster) write(ctx context.Context, entry rosterEntry) error {
	_, err := r.store.records.Apply(ctx, store.Batch{Writes: []store.Write{r.store.sealedWrite(r.key, store.Any, entry)}})
	return err
}

// Beat shows that this replica is live, and strikes off those that have been silent for too long.
func (r *Roster) Beat(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.silence
	r.silence = nil // a failure starts every count again
	if err := r.write(ctx, rosterEntry{Claims: r.claims}); err != nil {
		return err
	}
	records, err := r.store.records.List(ctx, store.Range{Scope: rosterScope, NamesOnly: true})
	if err != nil {
		return err
	}
	silence := map[entryVersion]int{}
	for _, record := range records {
		entry := entryVersion{record.Name, record.Version}
		if silence[entry] = before[entry] + 1; silence[entry] <= SilentBeats {
			continue
		}
		strike := store.Write{Action: store.Delete, Key: record.Key, Expect: record.Version}
		if _, err := r.store.records.Apply(ctx, store.Batch{Writes: []store.Write{strike}}); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	r.silence = silence
	return nil
}

// Leave tells the others that this replica has shut down. No other call may follow.
func (r *Roster) Leave(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.write(ctx, rosterEntry{Claims: r.claims, Stopped: true})
}

// Others reads the claims of every other replica.
func (r *Roster) Others(ctx context.Context) (Claims, error) {
	claims := Claims{map[string]bool{}, map[string]bool{}}
	records, err := r.store.records.List(ctx, store.Range{Scope: rosterScope})
	for _, record := range records {
		var entry rosterEntry
		// An entry that cannot be opened was left by a replica from before the secret key was replaced.
		if record.Key == r.key || r.store.unseal(record, &entry) != nil {
			continue
		}
		into := claims.Running
		if entry.Stopped {
			into = claims.JustStopped
		}
		for _, claim := range entry.Claims {
			into[claim] = true
		}
	}
	return claims, err
}
