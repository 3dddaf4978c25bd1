package jdbc

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"icebroker/backends"
)

// database is a pool of connections.
type database struct {
	session
	pool *sql.DB
}

// session runs statements on the pool or in a transaction. They number their arguments from $1 to $9, and its errors
// say that nothing was changed.
type session struct {
	runner interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	}
	isMySQL bool
}

// exact is a column's text, to be compared byte by byte. MySQL's usual collations ignore case, accents and trailing
// spaces, which would give an object several names with different grants.
func (s session) exact(column string) string {
	if s.isMySQL {
		return "CAST(CONVERT(" + column + " USING utf8mb4) AS BINARY)"
	}
	return column
}

// matches is the exact form of a condition such as "= $2". The plain form beside it lets MySQL use the index.
func (s session) matches(column, condition string) string {
	if s.isMySQL {
		return fmt.Sprintf("(%s %s AND %s %[2]s)", column, condition, s.exact(column))
	}
	return column + " " + condition
}

// bind rewrites numbered arguments for MySQL, which takes one for each question mark.
func (s session) bind(statement string, args []any) (string, []any) {
	if !s.isMySQL {
		return statement, args
	}
	parts := strings.Split(statement, "$")
	inOrder := make([]any, len(parts)-1)
	for i, part := range parts[1:] {
		inOrder[i], parts[i+1] = args[part[0]-'1'], part[1:]
	}
	return strings.Join(parts, "?"), inOrder
}

// result holds the rows of a query as text. NULL is the empty string.
type result struct {
	columns []string
	rows    [][]string
}

func (s session) query(ctx context.Context, statement string, args ...any) (found result, err error) {
	statement, args = s.bind(statement, args)
	rows, err := s.runner.QueryContext(ctx, statement, args...)
	if err != nil {
		return result{}, notApplied(err)
	}
	defer rows.Close()
	if found.columns, err = rows.Columns(); err != nil {
		return result{}, notApplied(err)
	}
	values, targets := make([]sql.NullString, len(found.columns)), make([]any, len(found.columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return result{}, notApplied(err)
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.String
		}
		found.rows = append(found.rows, row)
	}
	return found, notApplied(rows.Err())
}

// exec returns the number of rows that the statement matched. It is only for a transaction.
func (s session) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	statement, args = s.bind(statement, args)
	outcome, err := s.runner.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, notApplied(err)
	}
	matched, err := outcome.RowsAffected()
	return matched, notApplied(err)
}

// transact commits what change does, unless it fails. So only the commit itself can have an unknown outcome.
func (db *database) transact(ctx context.Context, change func(session) error) error {
	tx, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		return notApplied(err)
	}
	defer func() { _ = tx.Rollback() }()
	inside := session{tx, db.isMySQL}
	if !db.isMySQL {
		_, err = inside.exec(ctx, fmt.Sprint("SET LOCAL idle_in_transaction_session_timeout = ", abandonedAfter.Milliseconds()))
	}
	if err == nil {
		err = change(inside)
	}
	if err != nil {
		return backends.RefuseDenied(err)
	}
	return commitError(tx.Commit())
}
