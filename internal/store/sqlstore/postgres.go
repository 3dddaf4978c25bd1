package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"icebroker/internal/store"
)

const (
	postgresConnections = 16
	migrationTimeout    = 2 * time.Minute
	migrationLock       = 0x69636562726f6b // "icebrok"

	// The limits are set for each transaction, because a pooler shares sessions. They free the locks of a replica
	// that vanishes in the middle of one.
	beginBatch = `BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL lock_timeout = '8s'; SET LOCAL idle_in_transaction_session_timeout = '5s'`
)

// OpenPostgres connects to a database and migrates it. The URL is libpq's, plus pool_max_conns.
func OpenPostgres(ctx context.Context, url string) (*Store, error) {
	db, err := connectPostgres(url)
	if err != nil {
		return nil, err
	}
	if err := migrateInTurn(ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db: db, reader: db, engine: postgres{db}}, nil
}

func connectPostgres(url string) (*sql.DB, error) {
	pool, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's message may quote the password.
		return nil, errors.New("server.store is not a valid PostgreSQL URL: check its parameters and files, and percent-encode special characters in the password")
	}
	config := pool.ConnConfig
	if !strings.Contains(url, "default_query_exec_mode") {
		// Named statements belong to a session, which a transaction-mode pooler does not keep.
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	// A standby would give stale answers.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = store.ReadTimeout / 2
	}
	size := postgresConnections
	if strings.Contains(url, "pool_max_conns") {
		size = max(2, int(pool.MaxConns)) // migrating takes two
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxLifetime(pool.MaxConnLifetime)
	return db, nil
}

// migrateInTurn lets only one replica migrate at a time. Its lock belongs to a transaction, not to a session as goose's
// does, and waiting for it holds no connection of a pooler.
func migrateInTurn(ctx context.Context, db *sql.DB) error {
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	for {
		if done, err := migrateIfFree(ctx, db); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for another replica to migrate the store: %w", ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func migrateIfFree(ctx context.Context, db *sql.DB) (done bool, err error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return false, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	var free bool
	if err := tx.QueryRowContext(ctx, "SELECT pg_try_advisory_xact_lock($1)", int64(migrationLock)).Scan(&free); err != nil || !free {
		return false, err
	}
	return true, migrate(ctx, db, goose.DialectPostgres)
}

type postgres struct{ db *sql.DB }

func (p postgres) apply(ctx context.Context, batch store.Batch, version store.Version) error {
	waitCtx, stopWaiting := context.WithTimeout(ctx, store.ReadTimeout)
	defer stopWaiting()
	conn, err := p.db.Conn(waitCtx)
	if err != nil {
		return store.Unavailable(err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), store.WriteTimeout)
	defer cancel()
	w := writer{conn: conn, shareLock: " FOR SHARE"}
	if len(batch.Writes) == 1 && len(batch.Empty) == 0 {
		// One statement is its own transaction, and one round trip.
		return commitError(w.run(ctx, batch, version))
	}
	if err = w.exec(ctx, beginBatch); err == nil {
		err = w.run(ctx, batch, version)
	}
	if err == nil {
		return commitError(w.exec(ctx, "COMMIT"))
	}
	if w.exec(ctx, "ROLLBACK") != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // closes it, which also rolls back
	}
	return store.Unavailable(err)
}

// rejections are the classes of SQLSTATE in which the server has rolled back: bad data, a broken constraint, a
// read-only transaction, a serialization failure, a lack of rights or resources, a lock timeout.
var rejections = []string{"22", "23", "25", "40", "42", "53", "54", "55"}

// commitError classifies the result of a statement that commits.
func commitError(err error) error {
	failure, answered := errors.AsType[*pgconn.PgError](err)
	if answered && failure.SeverityUnlocalized == "ERROR" &&
		slices.ContainsFunc(rejections, func(class string) bool { return strings.HasPrefix(failure.Code, class) }) {
		return store.Unavailable(err)
	}
	return store.Unknown(err)
}

func (postgres) versionsQuery(keys []store.Key) (string, []any) {
	scopes, names := make([][]byte, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		scopes[i], names[i] = []byte(key.Scope), []byte(key.Name)
	}
	return `SELECT coalesce((SELECT version FROM icebroker_records WHERE scope = wanted.scope AND name = wanted.name), 0)
		FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS wanted (scope, name, place) ORDER BY place`, []any{scopes, names}
}

func (postgres) bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, timeout)
}

func (postgres) close() error { return nil }
