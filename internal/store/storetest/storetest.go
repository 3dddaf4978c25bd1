// Package storetest gives tests a store, and holds the suite that every store passes.
//
// Only tests import it. It may import internal.
package storetest

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/store"
	"icebroker/internal/store/sqlstore"
)

// New returns an empty SQLite store that lasts as long as the test.
func New(t testing.TB) store.Store {
	t.Helper()
	db, err := sqlstore.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}
