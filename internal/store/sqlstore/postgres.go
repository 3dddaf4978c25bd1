package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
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
	// idle is the status of a connection that is in no transaction.
	idle = 'I'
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
	outcome := store.Unavailable(sql.ErrConnDone) // stands only if Raw does not call the function
	_ = conn.Raw(func(driverConn any) error {
		direct := driverConn.(*stdlib.Conn).Conn()
		if outcome = sendTransaction(ctx, direct, postgresStatements(batch, version)); direct.PgConn().TxStatus() != idle {
			_, _ = direct.Exec(ctx, "ROLLBACK")
		}
		if direct.IsClosed() || direct.PgConn().TxStatus() != idle {
			return driver.ErrBadConn // closes it, which also rolls back
		}
		return nil
	})
	return outcome
}

func (postgres) versionsQuery(keys []store.Key) (string, []any) {
	scopes, names := make([][]byte, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		scopes[i], names[i] = []byte(key.Scope), []byte(key.Name)
	}
	return `SELECT coalesce((SELECT version FROM icebroker_records WHERE scope = wanted.scope AND name = wanted.name), 0)
		FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS wanted (scope, name, place) ORDER BY place`, []any{scopes, names}
}

func (postgres) nameIn(names []string) (string, any) {
	list := make([][]byte, len(names))
	for i, name := range names {
		list[i] = []byte(name)
	}
	return "name = ANY($2::bytea[])", list
}

func (postgres) bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, timeout)
}

func (postgres) close() error { return nil }
