package stores

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/seal"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
)

func open(t *testing.T, url string) DB {
	t.Helper()
	db, err := Open(t.Context(), url, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func ring(t *testing.T, current string, previous ...string) *seal.Keyring {
	keys, err := seal.New(current, previous...)
	require.NoError(t, err)
	return keys
}

func put(t *testing.T, db store.Store, key store.Key, value string) {
	_, err := db.Apply(t.Context(), store.Batch{Writes: []store.Write{{Key: key, Expect: store.Any, Value: []byte(value)}}})
	require.NoError(t, err)
}

const oldKey, newKey = "the old key, long enough", "the new key, long enough"

func TestSQLiteConforms(t *testing.T) { storetest.Conform(t, open(t, "")) }

func TestBadURLsDoNotShowThePassword(t *testing.T) {
	for _, url := range []string{"mysql://u:hunter2@h/db", "u:hunter2@h", "postgres://u:hunter2/@h:x/db", "mongodb://u:hunter2%zz@h/db"} {
		_, err := Open(t.Context(), url, "")
		require.ErrorContains(t, err, "server.store", url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestKeyRotation(t *testing.T) {
	db, ctx := open(t, ""), t.Context()
	require.NoError(t, Check(ctx, db, ring(t, oldKey)))
	require.ErrorContains(t, Check(ctx, db, nil), "secret-key is missing")
	require.ErrorContains(t, Check(ctx, db, ring(t, newKey)), "not the key that this store is sealed with")

	announced, switched := ring(t, oldKey, newKey), ring(t, newKey, oldKey)
	require.NoError(t, Check(ctx, db, announced))
	require.NoError(t, Check(ctx, db, switched))
	require.Error(t, Check(ctx, db, ring(t, newKey)), "the records are not sealed again yet")

	require.NoError(t, MarkResealed(ctx, db, switched))
	require.NoError(t, Check(ctx, db, announced))
	require.NoError(t, Check(ctx, db, ring(t, newKey)))
	require.Error(t, Check(ctx, db, ring(t, oldKey)))
}

func TestAnIncompatibleStoreStopsTheStart(t *testing.T) {
	db := open(t, "")
	put(t, db, formatKey, "2")
	require.ErrorContains(t, Check(t.Context(), db, ring(t, oldKey)), "incompatible")
}

func TestDeleteWhereCrossesPages(t *testing.T) {
	db, all := open(t, ""), store.Range{Scope: "s"}
	var batch store.Batch
	for i := range 1503 {
		batch.Writes = append(batch.Writes, store.Write{Key: store.Key{Scope: all.Scope, Name: strconv.Itoa(i)}, Value: []byte{byte(i % 3)}})
	}
	_, err := db.Apply(t.Context(), batch)
	require.NoError(t, err)
	require.NoError(t, store.DeleteWhere(t.Context(), db, all, func(record store.Record) bool { return record.Value[0] != 0 }))
	left, err := db.List(t.Context(), all)
	require.NoError(t, err)
	require.Len(t, left, 501)
	for _, record := range left {
		require.Zero(t, record.Value[0], record.Name)
	}
}
