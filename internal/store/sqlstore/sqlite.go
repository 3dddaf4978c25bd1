package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // registers the driver

	"icebroker/internal/store"
)

const sqliteConnections = 8

// OpenSQLite opens or creates a database file, and holds it against other servers until Close.
func OpenSQLite(ctx context.Context, path string) (_ *Store, err error) {
	engine := &sqlite{turn: make(chan struct{}, 1)}
	if engine.lock, err = holdFile(path); err != nil {
		return nil, err
	}
	db, err := connectSQLite(path, "_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)&_pragma=journal_size_limit(67108864)")
	if err != nil {
		return nil, errors.Join(err, engine.close())
	}
	engine.db = db
	opened := &Store{db: db, reader: &prepared{querier: db}, engine: engine, exclusive: true}
	if err := migrate(ctx, db, goose.DialectSQLite3); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), opened.Close())
	}
	return opened, nil
}

// ReadSQLite opens an existing database file for reading, beside the server that may hold it.
func ReadSQLite(path string) (*Store, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("find the store: %w", err)
	}
	db, err := connectSQLite(path, "_pragma=query_only(1)")
	if err != nil {
		return nil, err
	}
	return &Store{db: db, reader: &prepared{querier: db}, engine: &sqlite{db: db, turn: make(chan struct{}, 1)}}, nil
}

// holdFile also creates the database, so that it and its log are private. The lock is on a file of its own, because
// closing any descriptor of the database would drop SQLite's locks.
func holdFile(path string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, fmt.Errorf("create the store; is its directory writable? %w", err)
	}
	lock := flock.New(target + ".lock")
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the store: %w", err)
	}
	if !held {
		return nil, fmt.Errorf("another icebroker is using %s: stop it, or give this one its own server.data-dir; replicas need PostgreSQL or MongoDB as server.store", path)
	}
	return lock, nil
}

func connectSQLite(path, pragmas string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=busy_timeout(5000)&"+pragmas)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(sqliteConnections)
	db.SetMaxIdleConns(sqliteConnections)
	return db, nil
}

// sqlite does group commit: the batches that arrive during one flush are committed together in the next, and share its
// fsync.
type sqlite struct {
	db   *sql.DB
	lock *flock.Flock
	// turn is held by the caller that flushes.
	turn chan struct{}
	// conn does every write, so that its statements and pages stay loaded. It belongs to the holder of turn.
	conn       *sql.Conn
	statements *prepared

	mu      sync.Mutex
	waiting []*queuedBatch
}

type queuedBatch struct {
	batch   store.Batch
	version store.Version
	verdict error
	done    chan error
}

func (s *sqlite) apply(_ context.Context, batch store.Batch, version store.Version) error {
	mine := &queuedBatch{batch: batch, version: version, done: make(chan error, 1)}
	s.mu.Lock()
	s.waiting = append(s.waiting, mine)
	s.mu.Unlock()
	select {
	case err := <-mine.done:
		return err
	case s.turn <- struct{}{}:
		s.flush()
		<-s.turn
		return <-mine.done
	}
}

func (s *sqlite) flush() {
	s.mu.Lock()
	group := s.waiting
	s.waiting = nil
	s.mu.Unlock()
	if len(group) == 0 {
		return
	}
	err := s.commit(context.Background(), group)
	for _, queued := range group {
		switch {
		case err == nil:
			queued.done <- queued.verdict
		case queued.verdict != nil:
			// The refusal may be due to an earlier batch of this group, which may now not be committed.
			queued.done <- store.Unavailable(err)
		default:
			queued.done <- err
		}
	}
}

func (s *sqlite) commit(ctx context.Context, group []*queuedBatch) error {
	if s.conn == nil {
		conn, err := s.db.Conn(ctx)
		if err != nil {
			return store.Unavailable(err)
		}
		s.conn, s.statements = conn, &prepared{querier: conn}
	}
	w := writer{s.statements}
	err := w.exec(ctx, "BEGIN IMMEDIATE")
	for i := 0; i < len(group) && err == nil; i++ {
		err = group[i].run(ctx, w)
	}
	if err = store.Unavailable(err); err == nil {
		err = store.Unknown(w.exec(ctx, "COMMIT"))
	}
	if err != nil {
		_ = w.exec(ctx, "ROLLBACK") // fails if SQLite has rolled back by itself
		s.releaseConn()
	}
	return err
}

func (s *sqlite) releaseConn() {
	if s.conn == nil {
		return
	}
	for _, statement := range s.statements.statements.Range {
		_ = statement.(*sql.Stmt).Close()
	}
	_ = s.conn.Close() // fails only if it is closed already
	s.conn = nil
}

// bound lets a read of the local file run to its end: watching a context takes two goroutines, and longer than most reads.
func (*sqlite) bound(ctx context.Context, _ time.Duration) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		ctx = context.Background()
	}
	return ctx, func() {}
}

// run returns an error only if the whole group must fail.
func (q *queuedBatch) run(ctx context.Context, w writer) error {
	// A lone write that is refused has changed nothing.
	needsUndo := len(q.batch.Writes) > 1 || len(q.batch.Empty) > 0
	if needsUndo {
		if err := w.exec(ctx, "SAVEPOINT batch"); err != nil {
			return err
		}
	}
	err := w.run(ctx, q.batch, q.version)
	if err != nil && !store.Refused(err) {
		return err
	}
	q.verdict = err
	switch {
	case !needsUndo:
		return nil
	case q.verdict != nil:
		return w.exec(ctx, "ROLLBACK TO batch; RELEASE batch")
	default:
		return w.exec(ctx, "RELEASE batch")
	}
}

// writer runs the statements of batches on one connection.
type writer struct{ conn querier }

// run stops at the first expectation that fails. The caller then rolls back.
func (w writer) run(ctx context.Context, batch store.Batch, version store.Version) error {
	for _, write := range batch.Writes {
		if err := w.step(ctx, writeStatement(write, version, "")); err != nil {
			return err
		}
	}
	for _, scope := range batch.Empty {
		if err := w.step(ctx, emptyStatement(scope)); err != nil {
			return err
		}
	}
	return nil
}

func (w writer) step(ctx context.Context, s statement) error {
	if s.isSelect {
		err := w.conn.QueryRowContext(ctx, s.text, s.args...).Scan(new(int64))
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		return s.verdict(err == nil)
	}
	result, err := w.conn.ExecContext(ctx, s.text, s.args...)
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	return cmp.Or(err, s.verdict(rows > 0))
}

func (w writer) exec(ctx context.Context, text string) error {
	_, err := w.conn.ExecContext(ctx, text)
	return err
}

// versionsQuery passes the keys as one JSON array, because SQLite limits the number of parameters.
func (*sqlite) versionsQuery(keys []store.Key) (string, []any) {
	pairs := make([]string, len(keys))
	for i, key := range keys {
		pairs[i] = fmt.Sprintf(`["%x","%x"]`, key.Scope, key.Name)
	}
	return `SELECT coalesce((SELECT version FROM icebroker_records
			WHERE scope = unhex(wanted.value ->> 0) AND name = unhex(wanted.value ->> 1)), 0)
		FROM json_each($1) AS wanted ORDER BY wanted.key`, []any{"[" + strings.Join(pairs, ",") + "]"}
}

func (*sqlite) nameIn(names []string) (string, any) {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = fmt.Sprintf(`"%x"`, name)
	}
	return "name IN (SELECT unhex(value) FROM json_each($2))", "[" + strings.Join(list, ",") + "]"
}

// close waits for a flush in progress, so that the next server does not start beside it.
func (s *sqlite) close() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.releaseConn(); s.lock == nil {
		return nil
	}
	return s.lock.Close()
}
