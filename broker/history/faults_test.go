package history

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

var errNoReply = errors.New("no reply")

// halfPacked has six reads of a.x.t by ann in three minutes: one in blocks, one in the journal, and one in both.
func halfPacked(t *testing.T) (*hooked, *Archive) {
	s := newStore(t)
	a, at := newReplica(t, s), time.Now().Add(-time.Hour).Truncate(time.Minute)
	read := func(minutes ...time.Duration) {
		for _, minute := range minutes {
			a.record(request(at.Add(minute*time.Minute), "ann", "LOAD_TABLE", "a.x.t", Allowed))
		}
		a.mustSave(t)
	}
	read(0, 0, 1)
	require.NoError(t, a.Tidy(t.Context(), time.Now()))
	read(1, 2, 2)
	return s, a
}

// atEachRead runs a search once for each of the reads that it makes, and interferes before that read.
func atEachRead(t *testing.T, interfere func(*Archive) error, check func(*Page, error)) {
	for _, q := range []Query{{Realm: testRealm, Principal: "ann"}, {Realm: testRealm, Object: model.Namespace{"a", "x", "t"}}} {
		for read := 1; ; read++ {
			s, a := halfPacked(t)
			left := read
			s.beforeRead.Store(new(func(string) error {
				if left--; left != 0 {
					return nil
				}
				return interfere(a)
			}))
			page, err := a.Search(t.Context(), q)
			if left > 0 {
				require.Greater(t, read, 5)
				break
			}
			check(page, err)
		}
	}
}

func TestASearchFailsIfAnyOfItsReadsDoes(t *testing.T) {
	atEachRead(t, func(*Archive) error { return errNoReply }, func(_ *Page, err error) { assert.ErrorIs(t, err, errNoReply) })
}

func TestASearchDuringPackingSeesEachRequestOnce(t *testing.T) {
	atEachRead(t, func(a *Archive) error { return a.Tidy(t.Context(), time.Now()) }, func(page *Page, err error) {
		require.NoError(t, err)
		var counts []int
		for _, e := range page.Entries {
			counts = append(counts, e.Count)
		}
		assert.Equal(t, []int{2, 2, 2}, counts)
	})
}

func TestNoReplicaAnswersWhileRecordsWaitForTheStore(t *testing.T) {
	s := newStore(t)
	busy, idle := newReplica(t, s), newReplica(t, s)
	s.failure.Store(new(store.Unknown(errNoReply)))
	busy.record(request(time.Now(), "ann", "LOAD_TABLE", "a.x.t", Allowed))
	for _, a := range []*Archive{busy, idle} {
		_, err := a.Search(t.Context(), Query{Realm: testRealm})
		assert.Equal(t, fault.Unavailable, fault.From(err).Kind)
		_, err = a.Each(t.Context(), Query{Realm: testRealm}, func(*Entry) {})
		assert.Equal(t, fault.Unavailable, fault.From(err).Kind)
	}
	s.failure.Store(nil)
	_, requests := searchAll(t, busy, Query{})
	assert.Equal(t, 1, requests)
}

func TestAnUnconfirmedWriteIsNeitherLostNorCountedTwice(t *testing.T) {
	for _, c := range []struct{ applied, packed bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			s := newStore(t)
			// This one has no goroutine, so the test decides when it tries again.
			a, other := &Archive{store: s, tally: newTally(), coming: newAttempt()}, newReplica(t, s.Store)
			at := time.Now().Add(-time.Hour)
			s.applies.Store(c.applied)
			s.failure.Store(&errNoReply)
			a.record(request(at, "ann", "LOAD_TABLE", "a.x.t", Allowed), request(at, "ann", "DROP_TABLE", "a.x.t", Allowed))
			require.ErrorIs(t, a.save(), errNoReply)
			if other.record(request(at, "ann", "LOAD_TABLE", "a.x.t", Allowed)); c.packed {
				other.mustSave(t)
				require.NoError(t, other.Tidy(t.Context(), time.Now()))
			}
			s.failure.Store(nil)
			a.record(request(at, "ann", "LOAD_TABLE", "a.x.t", Allowed))
			require.NoError(t, a.save())
			_, requests := searchAll(t, other, Query{})
			assert.Equal(t, 4, requests)
		})
	}
}

// stumbling fails the write with a given number, after applying it if applies is set.
type stumbling struct {
	store.Store
	left    atomic.Int64
	applies bool
}

func (s *stumbling) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	if s.left.Add(-1) != 0 {
		return s.Store.Apply(ctx, batch)
	}
	if s.applies {
		_, _ = s.Store.Apply(ctx, batch)
	}
	return store.Absent, errNoReply
}

func TestPackingThatFailsAtAnyWriteLosesNothing(t *testing.T) {
	for write := range int64(8) { // two minutes, two writes each, applied or not
		s, a := halfPacked(t)
		failing := &stumbling{Store: s, applies: write%2 == 0}
		failing.left.Store(1 + write/2)
		packer := &Archive{store: failing, keep: a.keep}
		for _, want := range []error{errNoReply, nil} {
			require.ErrorIs(t, packer.Tidy(t.Context(), time.Now()), want)
			_, requests := searchAll(t, a, Query{Principal: "ann"})
			assert.Equal(t, 6, requests)
		}
	}
}

func TestAChangeIsNotAnsweredAfterOneFailedAttemptToStoreIt(t *testing.T) {
	s := &stumbling{Store: newStore(t)}
	a := newReplica(t, s)
	s.left.Store(1)
	a.add(request(time.Now(), "ann", "DROP_TABLE", "a.x.t", Allowed))
	journal, err := s.List(t.Context(), store.Range{Scope: journalScope})
	require.NoError(t, err)
	assert.Len(t, journal, 1)
}

func TestASearchForWhatIsSeldomSeenTakesFewQueries(t *testing.T) {
	s := newStore(t)
	a, now := newReplica(t, s), time.Now()
	for ago := range 110 {
		a.record(request(now.Add(-time.Duration(ago)*time.Minute), "ann", "LOAD_TABLE", "a.x.t", Allowed))
	}
	a.mustSave(t)
	require.NoError(t, a.Tidy(t.Context(), now.Add(settleTime-time.Minute)))
	queries := map[string]int{}
	s.beforeRead.Store(new(func(scope string) error { queries[scope]++; return nil })) //nolint:unparam // other hooks fail
	page, err := a.Search(t.Context(), Query{Realm: testRealm, Object: model.Namespace{"a", "x", "t"}, UUID: "known"})
	require.NoError(t, err)
	assert.Len(t, page.Entries, defaultLimit)
	assert.Equal(t, map[string]int{journalScope: 3, indexScope: 3, blocksScope: 1, beginningKey.Scope: 1}, queries)
}
