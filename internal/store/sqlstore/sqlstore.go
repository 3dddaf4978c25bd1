// Package sqlstore keeps the store in SQLite or PostgreSQL, with one set of queries.
//
// OpenSQLite and OpenPostgres return a Store. An engine holds what differs between the two databases.
//
// It may import internal/store.
package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"

	"icebroker/internal/store"
)

// engine is what differs between the databases.
type engine interface {
	// versionsQuery selects one row for each key, in order.
	versionsQuery(keys []store.Key) (query string, args []any)
	// nameIn returns a condition that selects some names, and the value of its parameter $2.
	nameIn(names []string) (condition string, arg any)
	apply(ctx context.Context, batch store.Batch, version store.Version) error
	// bound returns the context for a read.
	bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc)
	close() error
}

// Store implements store.Store.
type Store struct {
	db        *sql.DB
	reader    querier
	engine    engine
	exclusive bool
	queries   atomic.Int64
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key) (store.Record, error) {
	s.queries.Add(1)
	ctx, cancel := s.engine.bound(ctx, store.ReadTimeout)
	defer cancel()
	record := store.Record{Key: key}
	err := s.reader.QueryRowContext(ctx, "SELECT version, value FROM icebroker_records"+whereKey, keyArgs(key)...).
		Scan(&record.Version, &record.Value)
	if errors.Is(err, sql.ErrNoRows) {
		return record, nil
	}
	return record, store.Unavailable(err)
}

// GetAll implements store.Store.
func (s *Store) GetAll(ctx context.Context, scope string, names []string) ([]store.Record, error) {
	condition, arg := s.engine.nameIn(names)
	return s.inScope(ctx, scope, "SELECT name, version, value FROM icebroker_records WHERE scope = $1 AND "+condition, arg)
}

// Versions implements store.Store.
func (s *Store) Versions(ctx context.Context, keys []store.Key) ([]store.Version, error) {
	ctx, cancel := s.engine.bound(ctx, store.ReadTimeout)
	defer cancel()
	versions := make([]store.Version, 0, len(keys))
	query, args := s.engine.versionsQuery(keys)
	err := s.eachRow(ctx, query, args, func(rows *sql.Rows) error {
		var version int64
		err := rows.Scan(&version)
		versions = append(versions, store.Version(version))
		return err
	})
	return versions, store.Unavailable(err)
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, selection store.Range) ([]store.Record, error) {
	value, limit := "value", int64(math.MaxInt64)
	if selection.NamesOnly {
		value = "NULL"
	}
	if selection.Limit > 0 {
		limit = int64(selection.Limit)
	}
	low, high := selection.Bounds()
	query := "SELECT name, version, " + value + ` FROM icebroker_records
		WHERE scope = $1 AND name >= $2 AND name < $3 ORDER BY name LIMIT $4`
	return s.inScope(ctx, selection.Scope, query, []byte(low), []byte(high), limit)
}

// inScope runs a query for names, versions and values, whose first parameter is the scope.
func (s *Store) inScope(ctx context.Context, scope, query string, args ...any) (records []store.Record, _ error) {
	ctx, cancel := s.engine.bound(ctx, store.ListTimeout)
	defer cancel()
	err := s.eachRow(ctx, query, append([]any{[]byte(scope)}, args...), func(rows *sql.Rows) error {
		record := store.Record{Key: store.Key{Scope: scope}}
		err := rows.Scan(&record.Name, &record.Version, &record.Value)
		records = append(records, record)
		return err
	})
	return records, store.Unavailable(err)
}

// Owned implements store.Store.
func (s *Store) Owned(ctx context.Context, owner string, limit int) (keys []store.Key, err error) {
	ctx, cancel := s.engine.bound(ctx, store.ListTimeout)
	defer cancel()
	low, high := store.OwnerBounds(owner)
	const query = "SELECT scope, name FROM icebroker_records WHERE scope >= $1 AND scope < $2 LIMIT $3"
	err = s.eachRow(ctx, query, []any{[]byte(low), []byte(high), limit}, func(rows *sql.Rows) error {
		var key store.Key
		err := rows.Scan(&key.Scope, &key.Name)
		keys = append(keys, key)
		return err
	})
	return keys, store.Unavailable(err)
}

// Scan visits every record of one consistent state, while writers go on.
func (s *Store) Scan(ctx context.Context, visit func(store.Record) error) error {
	return s.eachRow(ctx, "SELECT scope, name, version, value FROM icebroker_records", nil, func(rows *sql.Rows) error {
		var record store.Record
		if err := rows.Scan(&record.Scope, &record.Name, &record.Version, &record.Value); err != nil {
			return err
		}
		return visit(record)
	})
}

func (s *Store) eachRow(ctx context.Context, query string, args []any, visit func(*sql.Rows) error) error {
	s.queries.Add(1)
	rows, err := s.reader.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Apply implements store.Store. Once a batch is under way it outlives ctx, so that a caller who leaves does not make
// its outcome unknown.
func (s *Store) Apply(ctx context.Context, batch store.Batch) (store.Version, error) {
	batch, err := batch.Ordered()
	if err != nil {
		return store.Absent, err
	}
	if err := ctx.Err(); err != nil {
		return store.Absent, store.Unavailable(err)
	}
	s.queries.Add(1)
	version := store.NewVersion()
	if err := s.engine.apply(ctx, batch, version); err != nil {
		return store.Absent, err
	}
	return version, nil
}

// Ping checks that the records can be read.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.Get(ctx, store.Key{})
	return err
}

// Exclusive reports whether no other process can write to the store.
func (s *Store) Exclusive() bool { return s.exclusive }

// Stats reports the store's work.
func (s *Store) Stats() store.Stats {
	pool := s.db.Stats()
	return store.Stats{Queries: s.queries.Load(), InUse: pool.InUse, Idle: pool.Idle}
}

// Close releases the connections.
func (s *Store) Close() error { return errors.Join(s.db.Close(), s.engine.close()) }

//go:embed migrations/*.sql
var migrations embed.FS

// migrate leaves alone a database that a newer release has taken further.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithTableName("icebroker_migrations"))
	if err == nil {
		_, err = provider.Up(ctx)
	}
	if err != nil {
		return fmt.Errorf("migrate the store: %w", err)
	}
	return nil
}
