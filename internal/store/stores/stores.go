// Package stores opens the store that a server's settings name, checks that the server may use it, and backs it up.
//
// Open returns a DB. Check refuses a store of another format or key. Backup and Restore copy a store through a file,
// also from one kind of database to another.
//
// It may import internal/seal, internal/store and the store's implementations.
package stores

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"icebroker/internal/store"
	"icebroker/internal/store/mongostore"
	"icebroker/internal/store/sqlstore"
)

// FileName is the SQLite database in the data directory.
const FileName = "icebroker.db"

// DB is a store as its owner sees it.
type DB interface {
	store.Store
	// Scan visits every record of one consistent state, while writers go on.
	Scan(ctx context.Context, visit func(store.Record) error) error
	Ping(ctx context.Context) error
	// Exclusive reports whether no other process can write to the store.
	Exclusive() bool
	Stats() store.Stats
	Close() error
}

// Open connects to the store at url and migrates it. An empty url means SQLite in dataDir, which one process may
// hold at a time.
func Open(ctx context.Context, url, dataDir string) (DB, error) {
	switch scheme, _, _ := strings.Cut(url, "://"); {
	case url == "":
		return orNil(sqlstore.OpenSQLite(ctx, filepath.Join(dataDir, FileName)))
	case scheme == "postgres" || scheme == "postgresql":
		return orNil(sqlstore.OpenPostgres(ctx, url))
	case scheme == "mongodb" || scheme == "mongodb+srv":
		return orNil(mongostore.Open(ctx, url))
	default:
		return nil, errors.New("server.store must start with postgres:// or mongodb://; leave it out for SQLite")
	}
}

// OpenToRead is Open for a process that runs beside the server.
func OpenToRead(ctx context.Context, url, dataDir string) (DB, error) {
	if url == "" {
		return orNil(sqlstore.ReadSQLite(filepath.Join(dataDir, FileName)))
	}
	return Open(ctx, url, dataDir)
}

func orNil[T DB](db T, err error) (DB, error) {
	if err != nil {
		return nil, err
	}
	return db, nil
}
