package storetest

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/store"
)

// Conform runs the suite that defines a correct store. Each case keeps to scopes of its own.
func Conform(t *testing.T, s store.Store) {
	for name, run := range map[string]func(suite){
		"expectations":               suite.expectations,
		"batches are atomic":         suite.atomicBatches,
		"an unshared write":          suite.unsharedWrite,
		"values and keys":            suite.valuesAndKeys,
		"versions":                   suite.versions,
		"several names":              suite.severalNames,
		"listing":                    suite.listing,
		"an owner's records":         suite.ownedRecords,
		"empty scopes":               suite.emptyScopes,
		"invalid batches":            suite.invalidBatches,
		"no lost updates":            suite.noLostUpdates,
		"one creator wins":           suite.oneCreatorWins,
		"transfers do not deadlock":  suite.transfers,
		"checks hold off a delete":   suite.createAgainstDrop,
		"checks prevent write skew":  suite.writeSkew,
		"reads see acknowledgements": suite.freshReads,
	} {
		t.Run(name, func(t *testing.T) { run(suite{t, t.Context(), s, name}) })
	}
}

type suite struct {
	*testing.T
	ctx   context.Context
	store store.Store
	scope string
}

func (s suite) key(name string) store.Key { return store.Key{Scope: s.scope, Name: name} }

func (s suite) put(name string, expect store.Version, value string) store.Write {
	return store.Write{Key: s.key(name), Expect: expect, Value: []byte(value)}
}

func (s suite) try(writes ...store.Write) error {
	_, err := s.store.Apply(s.ctx, store.Batch{Writes: writes})
	return err
}

func (s suite) apply(writes ...store.Write) store.Version {
	version, err := s.store.Apply(s.ctx, store.Batch{Writes: writes})
	assert.NoError(s, err)
	return version
}

func (s suite) get(name string) store.Record {
	record, err := s.store.Get(s.ctx, s.key(name))
	assert.NoError(s, err)
	return record
}

func (s suite) list(selection store.Range) []store.Record {
	selection.Scope = s.scope
	records, err := s.store.List(s.ctx, selection)
	assert.NoError(s, err)
	return records
}

func (s suite) expectations() {
	const stale = store.Version(12345)
	for _, action := range []store.Action{store.Put, store.Delete, store.Check} {
		for _, exists := range []bool{false, true} {
			for _, expect := range []string{"absent", "any", "current", "stale"} {
				if action == store.Check && (expect == "absent" || expect == "current" && !exists) {
					continue
				}
				name := fmt.Sprint(action, exists, expect)
				if exists {
					s.apply(s.put(name, store.Absent, "old"))
				}
				before := s.get(name)
				write := s.put(name, map[string]store.Version{"any": store.Any, "current": before.Version, "stale": stale}[expect], "new")
				write.Action = action
				holds := write.Expect == before.Version || expect == "any" && (exists || action != store.Check)

				version, err := s.store.Apply(s.ctx, store.Batch{Writes: []store.Write{write}})

				want := before
				if !holds {
					require.ErrorIs(s, err, store.ErrConflict, name)
				} else if require.NoError(s, err, name); action == store.Put {
					require.NotContains(s, []store.Version{store.Absent, store.Any, before.Version}, version)
					want = store.Record{Key: write.Key, Version: version, Value: write.Value}
				} else if action == store.Delete {
					want = store.Record{Key: write.Key}
				}
				require.Equal(s, want, s.get(name), name)
			}
		}
	}
}

func (s suite) atomicBatches() {
	version := s.apply(s.put("b", store.Absent, "1"), s.put("z", store.Absent, "1"))
	err := s.try(s.put("a", store.Absent, "2"), store.Write{Action: store.Delete, Key: s.key("b"), Expect: version}, s.put("z", store.Absent, "2"))
	require.ErrorIs(s, err, store.ErrConflict)
	assert.Equal(s, store.Absent, s.get("a").Version)
	assert.Equal(s, []store.Record{s.get("b"), s.get("z")}, s.list(store.Range{}))
	assert.Equal(s, version, s.get("b").Version)
	assert.NoError(s, s.try(), "an empty batch")
}

func (s suite) valuesAndKeys() {
	var longest strings.Builder
	for longest.Len() < store.MaxKeyLength {
		fmt.Fprintf(&longest, "%x", store.NewVersion()) // does not compress
	}
	for name, value := range map[string][]byte{
		"": []byte("no name"), "nil": nil, "empty": {}, "1": []byte("007"), "01": {0, 0xff, '\''},
		"'; --\x1f$x.é%": []byte("odd"), "large": bytes.Repeat([]byte("0123456789"), 400_000),
		longest.String()[:store.MaxKeyLength-len(s.scope)]: []byte("long"),
	} {
		s.apply(store.Write{Key: s.key(name), Value: value})
		assert.True(s, bytes.Equal(value, s.get(name).Value), name)
		assert.True(s, bytes.Equal(value, s.list(store.Range{Prefix: name, Limit: 1})[0].Value), name)
	}
}

func (s suite) versions() {
	a, b := s.apply(s.put("a", store.Absent, "")), s.apply(s.put("", store.Absent, ""))
	keys, want := []store.Key{s.key(""), {Scope: "other", Name: "a"}, s.key("a"), s.key("a")}, []store.Version{b, store.Absent, a, a}
	for i := range 3000 {
		keys, want = append(keys, s.key(fmt.Sprint(i))), append(want, store.Absent)
	}
	got, err := s.store.Versions(s.ctx, keys)
	require.NoError(s, err)
	assert.Equal(s, want, got)
	got, err = s.store.Versions(s.ctx, nil)
	require.NoError(s, err)
	assert.Empty(s, got)
}

func (s suite) severalNames() {
	s.apply(s.put("a", store.Absent, "1"), s.put("é\"", store.Absent, "2"), s.put("other", store.Absent, "3"), store.Write{Key: store.Key{Scope: s.scope + "a", Name: "a"}})
	got, err := s.store.GetAll(s.ctx, s.scope, []string{"é\"", "absent", "a", "a"})
	require.NoError(s, err)
	want, err := s.store.List(s.ctx, store.Range{Scope: s.scope})
	require.NoError(s, err)
	assert.ElementsMatch(s, []store.Record{want[0], want[2]}, got)
	got, err = s.store.GetAll(s.ctx, s.scope, nil)
	require.NoError(s, err)
	assert.Empty(s, got)
}

func (s suite) listing() {
	all := []string{"", "10", "9", "B", "a", "a\x1fb", "a%", "a_", "ab", "a\uffff", "a\U0010ffffz", "b", "é"}
	for _, name := range all {
		s.apply(s.put(name, store.Absent, "v"), store.Write{Key: store.Key{Scope: s.scope + "a", Name: name}})
	}
	for selection, want := range map[store.Range][]string{
		{}:                          all,
		{Limit: 2}:                  all[:2],
		{After: "a"}:                all[5:],
		{After: "é"}:                nil,
		{Prefix: "a"}:               all[4:11],
		{Prefix: "a%"}:              {"a%"},
		{Prefix: "a", After: "B"}:   all[4:11],
		{Prefix: "a", After: "b"}:   nil,
		{After: "a_", Limit: 1}:     {"ab"},
		{Prefix: "a", After: "a_x"}: all[8:11],
	} {
		var names []string
		for _, record := range s.list(selection) {
			assert.Equal(s, s.get(record.Name), record)
			names = append(names, record.Name)
		}
		assert.Equal(s, want, names, "%+v", selection)
	}
	assert.Empty(s, s.list(store.Range{NamesOnly: true})[0].Value)
}

func (s suite) emptyScopes() {
	s.apply(s.put("a", store.Absent, ""), s.put("b", store.Absent, ""))
	batch := store.Batch{Empty: []string{s.scope}, Writes: []store.Write{{Action: store.Delete, Key: s.key("a"), Expect: store.Any}}}
	_, err := s.store.Apply(s.ctx, batch)
	require.ErrorIs(s, err, store.ErrNotEmpty)
	require.Len(s, s.list(store.Range{}), 2)

	batch.Writes = append(batch.Writes, store.Write{Action: store.Delete, Key: s.key("b"), Expect: store.Any})
	_, err = s.store.Apply(s.ctx, batch)
	require.NoError(s, err)
	require.Empty(s, s.list(store.Range{}))
}

func (s suite) invalidBatches() {
	assert.ErrorIs(s, s.try(s.put(strings.Repeat("x", store.MaxKeyLength), store.Any, "")), fault.BadRequest)
	assert.ErrorIs(s, s.try(s.put("a\x00", store.Any, "")), fault.BadRequest)
	assert.ErrorContains(s, s.try(s.put("a", store.Any, ""), s.put("a", store.Any, "")), "twice")
	cancelled, cancel := context.WithCancel(s.ctx)
	cancel()
	_, err := s.store.Apply(cancelled, store.Batch{Writes: []store.Write{s.put("a", store.Any, "")}})
	assert.ErrorIs(s, err, fault.Unavailable)
	assert.Empty(s, s.list(store.Range{}))
}

// won reports whether a batch was applied. Losing a race is the only failure allowed.
func (s suite) won(err error) bool {
	if !store.Refused(err) && !assert.NoError(s, err) {
		return true // ends retry loops
	}
	return err == nil
}

func (s suite) ownedRecords() {
	put := func(scope string) store.Write {
		return store.Write{Key: store.Key{Scope: scope, Name: "n"}, Value: []byte("v")}
	}
	others := []store.Write{put("owner"), put("owner0/a"), put("owner.a/a"), put("owners/a"), put("/owner/a")}
	s.apply(others...)
	s.apply(put("owner/"), put("owner/a"), put("owner/é=b/c"))
	keys, err := s.store.Owned(s.ctx, "owner", 2)
	assert.NoError(s, err)
	assert.Len(s, keys, 2)

	assert.NoError(s, store.DeleteOwned(s.ctx, s.store, "owner"))
	for _, write := range append(others, put("owner/"), put("owner/é=b/c")) {
		record, err := s.store.Get(s.ctx, write.Key)
		assert.NoError(s, err)
		assert.Equal(s, strings.HasPrefix(write.Key.Scope, "owner/"), record.Version == store.Absent, write.Key.Scope)
	}
}

// unsharedWrite has the unshared key sort before the swap's, and after it.
func (s suite) unsharedWrite() {
	version := s.apply(s.put("m", store.Absent, "first"))
	for _, name := range []string{"a", "z"} {
		added := store.Write{Key: s.key(name), Expect: store.Any, Value: []byte(name), Unshared: true}
		require.ErrorIs(s, s.try(s.put("m", store.NewVersion(), "lost"), added), store.ErrConflict)
		record, err := s.store.Get(s.ctx, added.Key)
		require.NoError(s, err)
		assert.Equal(s, store.Absent, record.Version)

		version = s.apply(s.put("m", version, name), added)
		for _, key := range []store.Key{s.key("m"), added.Key} {
			record, err := s.store.Get(s.ctx, key)
			require.NoError(s, err)
			assert.Equal(s, store.Record{Key: key, Version: version, Value: []byte(name)}, record)
		}
	}
}
