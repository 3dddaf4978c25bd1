package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/internal/store"
	"icebroker/internal/store/sqlstore"
)

const testRealm, day = model.DefaultRealm, 24 * time.Hour

// hooked lets a test come between an Archive and its store.
type hooked struct {
	*sqlstore.Store
	// beforeRead is told the scope of each read but those of Versions, and can fail it.
	beforeRead atomic.Pointer[func(scope string) error]
	// failure is returned by Apply, after the batch was applied if applies is set.
	failure atomic.Pointer[error]
	applies atomic.Bool
}

func hookedRead[T any](h *hooked, scope string, read func() (T, error)) (none T, _ error) {
	if hook := h.beforeRead.Load(); hook != nil {
		if err := (*hook)(scope); err != nil {
			return none, err
		}
	}
	return read()
}

func (h *hooked) Get(ctx context.Context, key store.Key) (store.Record, error) {
	return hookedRead(h, key.Scope, func() (store.Record, error) { return h.Store.Get(ctx, key) })
}

func (h *hooked) GetAll(ctx context.Context, scope string, names []string) ([]store.Record, error) {
	return hookedRead(h, scope, func() ([]store.Record, error) { return h.Store.GetAll(ctx, scope, names) })
}

func (h *hooked) List(ctx context.Context, selection store.Range) ([]store.Record, error) {
	return hookedRead(h, selection.Scope, func() ([]store.Record, error) { return h.Store.List(ctx, selection) })
}

func (h *hooked) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	failure := h.failure.Load()
	if failure == nil {
		return h.Store.Apply(ctx, batch)
	}
	if h.applies.Load() {
		_, _ = h.Store.Apply(ctx, batch)
	}
	return store.Absent, *failure
}

func newStore(t testing.TB) *hooked {
	db, err := sqlstore.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "store"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return &hooked{Store: db}
}

func newReplica(t testing.TB, s store.Store) *Archive {
	a, err := Open(t.Context(), s, 90*day)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return a
}

func tableNamed(path string) model.Securable {
	levels := strings.Split(path, ".")
	return model.Securable{Kind: model.KindTable, Catalog: levels[0], Namespace: levels[1 : len(levels)-1], Name: levels[len(levels)-1]}
}

func request(at time.Time, principal, operation, table, outcome string) *Entry {
	on := tableNamed(table)
	return &Entry{
		Time: at, Realm: testRealm, Principal: principal, Operation: operation, Object: table, Catalog: on.Catalog, Outcome: outcome,
		Subjects: []Subject{{Securable: on}},
	}
}

// record adds entries without waiting for the store after each change.
func (a *Archive) record(entries ...*Entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range entries {
		a.tally.add(e)
	}
}

func (a *Archive) mustSave(t testing.TB) { require.NoError(t, a.sync(t.Context())) }

func searchAll(t testing.TB, a *Archive, q Query) (entries []*Entry, requests int) {
	for q.Realm = testRealm; ; {
		page, err := a.Search(t.Context(), q)
		require.NoError(t, err)
		for _, e := range page.Entries {
			entries, requests = append(entries, e), requests+e.Count
		}
		if q.After = page.Next; page.Next == "" {
			return entries, requests
		}
	}
}

func countRecords(t testing.TB, s *hooked) (count int) {
	require.NoError(t, s.Scan(t.Context(), func(store.Record) error { count++; return nil }))
	return count
}

func TestSearchesAgreeWithWhatTwoReplicasRecorded(t *testing.T) {
	s, random := newStore(t), rand.New(rand.NewPCG(1, 2))
	replicas, start := []*Archive{newReplica(t, s), newReplica(t, s)}, time.Now().Add(-time.Hour).Truncate(time.Minute)
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var all []*Entry
	for i := range 3000 {
		e := request(start.Add(time.Duration(i)*150*time.Millisecond), pick("ann", "bob", "etl"), pick("LOAD_TABLE", "LOAD_TABLE", "UPDATE_TABLE"),
			pick("a.x.", "a.y.", "b.x.")+fmt.Sprint("t", random.IntN(40)), pick(Allowed, Allowed, Allowed, Denied, Refused))
		all = append(all, e)
		if replicas[i%2].record(e); i%500 == 499 {
			replicas[1].mustSave(t) // the other one's entries come late, to minutes that are packed already
			require.NoError(t, replicas[1].Tidy(t.Context(), e.Time))
		}
	}
	replicas[0].mustSave(t)
	for range 60 {
		q := Query{Principal: pick("", "ann"), Operation: pick("", "", "UPDATE_TABLE", "LOAD_TABLE"), Outcome: pick("", "", Denied), Limit: 50 + random.IntN(400)}
		object := pick("", "a", "a.x", "a.x.t1", "b.x.t7")
		if object != "" {
			q.Object = strings.Split(object, ".")
		}
		q.Since = start.Add(time.Duration(random.IntN(4)) * time.Minute)
		q.Until = q.Since.Add(time.Duration(1+random.IntN(6)) * time.Minute)
		want := 0
		for _, e := range all {
			if strings.HasPrefix(e.Principal, q.Principal) && strings.HasPrefix(e.Operation, q.Operation) && strings.HasPrefix(e.Outcome, q.Outcome) &&
				(object == "" || strings.HasPrefix(e.Object+".", object+".")) && !e.Time.Before(q.Since) && e.Time.Before(q.Until) {
				want++
			}
		}
		found, requests := searchAll(t, replicas[0], q)
		require.Equal(t, want, requests, "%+v", q)
		for i := 1; i < len(found); i++ {
			require.False(t, found[i].Time.After(found[i-1].Time))
		}
	}
	other, err := replicas[0].Search(t.Context(), Query{Realm: "other"})
	require.NoError(t, err)
	assert.Empty(t, other.Entries)
}

func TestAFloodOfDenialsIsCountedAndCrowdsOutNobody(t *testing.T) {
	a, at := newReplica(t, newStore(t)), time.Now()
	for i := range 20_000 {
		a.record(request(at, "mallory", "LOAD_TABLE", fmt.Sprint("a.x.t", i), Denied),
			&Entry{Time: at, Realm: fmt.Sprint("made-up-", i), Operation: "ISSUE_TOKEN", ClientID: fmt.Sprint(i), Outcome: Denied})
	}
	a.record(request(at, "ann", "LOAD_TABLE", "a.x.secret", Denied))
	a.mustSave(t)
	found, requests := searchAll(t, a, Query{Principal: "mallory", Limit: MaxLimit})
	assert.Equal(t, 20_000, requests)
	assert.Len(t, found, singleFailures+distinctFailures+1)
	found, requests = searchAll(t, a, Query{Operation: "issue-token"})
	assert.Len(t, found, 1)
	assert.Equal(t, 20_000-singleFailures-distinctFailures, requests)
	found, _ = searchAll(t, a, Query{Object: model.Namespace{"a", "x", "secret"}})
	require.Len(t, found, 1)
	assert.Equal(t, "ann", found[0].Principal)
}

func TestRetentionRemovesAllOfAnEntryAndSaysSo(t *testing.T) {
	s := newStore(t)
	a, now := newReplica(t, s), time.Now().Truncate(time.Minute)
	a.mustSave(t)
	empty := countRecords(t, s)
	a.record(request(now, "ann", "UPDATE_TABLE", "a.x.t", Allowed), request(now.Add(day), "bob", "LOAD_TABLE", "a.x.t", Allowed))
	a.mustSave(t)
	require.NoError(t, a.Tidy(t.Context(), now.Add(91*day)))
	page, err := a.Search(t.Context(), Query{Realm: testRealm})
	require.NoError(t, err)
	require.Len(t, page.Entries, 1)
	assert.Equal(t, "bob", page.Entries[0].Principal)
	assert.Equal(t, now.Add(day).UTC(), page.CompleteSince)
	require.NoError(t, a.Tidy(t.Context(), now.Add(92*day)))
	assert.Equal(t, empty, countRecords(t, s))
}

func TestAnObjectIsFollowedButNotOthersThatHadItsNames(t *testing.T) {
	a, at := newReplica(t, newStore(t)), time.Now().Add(-time.Hour)
	step := func(principal, table string, effect Effect, to string) {
		at = at.Add(20 * time.Second)
		e := request(at, principal, "LOAD_TABLE", table, Denied)
		if e.Subjects[0].Effect = effect; effect != "" {
			e.Operation, e.Outcome = "CHANGE", Allowed
		}
		if to != "" {
			e.Subjects[0].To = new(tableNamed(to))
		}
		a.record(e)
	}
	step("stranger", "a.x.first", "", "")
	step("stranger", "a.x.first", Dropped, "")
	step("1", "a.x.first", Created, "")
	step("2", "a.x.first", "", "")
	step("3", "a.x.first", Renamed, "a.y.second")
	step("stranger", "a.x.first", Created, "")
	step("4", "a.y.second", "", "")
	step("5", "a.y.second", Moved, "b.z.third")
	step("6", "b.z.third", "", "")
	step("7", "b.z.third", Dropped, "")
	step("stranger", "b.z.third", Created, "")
	a.mustSave(t)
	for range 2 {
		principals := func(q Query) (all string) {
			q.Object = model.Namespace{"a", "y", "second"}
			found, _ := searchAll(t, a, q)
			for _, e := range found {
				all += e.Principal
			}
			return all
		}
		assert.Equal(t, "7654321", principals(Query{}))
		assert.Equal(t, "54321", principals(Query{Catalog: "a"}))
		require.NoError(t, a.Tidy(t.Context(), time.Now()))
	}
}
