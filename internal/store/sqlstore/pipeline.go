package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"icebroker/internal/store"
)

// postgresStatements gives a run of writes that expect nothing one statement, so that a large batch is planned once.
func postgresStatements(batch store.Batch, version store.Version) (statements []statement) {
	if joined, possible := joinToSwap(batch, version); possible {
		return []statement{joined}
	}
	for writes := batch.Writes; len(writes) > 0; {
		first, length := writes[0], 0
		for length < len(writes) && writes[length].Expect == store.Any && writes[length].Action == first.Action && writes[length].Key.Scope == first.Key.Scope {
			length++
		}
		if length < 2 || first.Action == store.Check {
			statements, writes = append(statements, writeStatement(first, version, " FOR SHARE")), writes[1:]
		} else {
			statements, writes = append(statements, bulkStatement(writes[:length], version)), writes[length:]
		}
	}
	for _, scope := range batch.Empty {
		statements = append(statements, emptyStatement(scope))
	}
	return statements
}

// joinToSwap makes one statement of a swap and unshared records, which is what a commit, its attempt and its history are.
func joinToSwap(batch store.Batch, version store.Version) (statement, bool) {
	var swaps []store.Write
	var scopes, names, values [][]byte
	for _, write := range batch.Writes {
		switch {
		case write.Action != store.Put || write.Expect == store.Absent || write.Expect == store.Any && !write.Unshared:
			return statement{}, false
		case write.Expect == store.Any:
			scopes, names, values = append(scopes, []byte(write.Key.Scope)), append(names, []byte(write.Key.Name)), append(values, write.Value)
		default:
			swaps = append(swaps, write)
		}
	}
	if len(swaps) != 1 || len(names) == 0 || len(batch.Empty) > 0 {
		return statement{}, false
	}
	joined := putStatement(swaps[0], version)
	joined.text = "WITH swapped AS (" + joined.text + " RETURNING version) " + insertInto +
		"SELECT scope, name, version, value FROM swapped, unnest($6::bytea[], $7::bytea[], $8::bytea[]) AS given (scope, name, value)" + onConflict + overwrite
	joined.args = append(joined.args, scopes, names, values)
	return joined, true
}

// bulkStatement locks its rows in the order of their names, as every batch does.
func bulkStatement(writes []store.Write, version store.Version) statement {
	scope, names, values := []byte(writes[0].Key.Scope), make([][]byte, len(writes)), make([][]byte, len(writes))
	for i, write := range writes {
		names[i], values[i] = []byte(write.Key.Name), write.Value
	}
	if writes[0].Action == store.Delete {
		return statement{args: []any{scope, names}, text: `DELETE FROM icebroker_records WHERE scope = $1 AND name = ANY (ARRAY(
			SELECT name FROM icebroker_records WHERE scope = $1 AND name = ANY ($2::bytea[]) ORDER BY name FOR UPDATE))`}
	}
	return statement{args: []any{scope, int64(version), names, values}, text: insertInto +
		"SELECT $1::bytea, name, $2::bigint, value FROM unnest($3::bytea[], $4::bytea[]) AS given (name, value)" + onConflict + overwrite}
}

// invalidText is the SQLSTATE with which a statement of a pipeline reports a refusal.
const invalidText = "22P02"

// failingOnRefusal makes the server abandon the transaction, because COMMIT is sent before any answer is read. Plain SQL
// can raise no error, so it casts a text, which explains itself in the server's log, to a number.
func (s statement) failingOnRefusal() string {
	text, refuses := s.text, "count(*) = 0"
	switch {
	case s.ifSome != nil:
		refuses = "count(*) > 0"
	case s.ifNone == nil:
		return text
	}
	if !s.isSelect {
		text += " RETURNING 1"
	}
	return "WITH met AS (" + text + ") SELECT (CASE WHEN " + refuses + " THEN 'icebroker: another write came first' END)::int FROM met"
}

// sendTransaction runs statements as one transaction, in one round trip. After an error the transaction may be open.
func sendTransaction(ctx context.Context, conn *pgx.Conn, statements []statement) error {
	if len(statements) == 1 {
		tag, err := conn.Exec(ctx, statements[0].text, statements[0].args...)
		if err != nil {
			return commitError(err)
		}
		return statements[0].verdict(tag.RowsAffected() > 0)
	}
	// The limit is set for each transaction, because a pooler shares sessions.
	statements = append([]statement{{text: "BEGIN ISOLATION LEVEL READ COMMITTED"}, {text: "SET LOCAL lock_timeout = '8s'"}}, statements...)
	var pipeline pgx.Batch
	for _, s := range statements {
		pipeline.Queue(s.failingOnRefusal(), s.args...)
	}
	pipeline.Queue("COMMIT")
	results := conn.SendBatch(ctx, &pipeline)
	for _, s := range statements {
		if _, err := results.Exec(); err != nil {
			_ = results.Close() // repeats the error
			return s.explain(err)
		}
	}
	return commitError(results.Close())
}

// explain classifies the failure of a statement that has COMMIT behind it.
func (s statement) explain(err error) error {
	failure, answered := errors.AsType[*pgconn.PgError](err)
	_, unsent := errors.AsType[pgx.ErrPreprocessingBatch](err)
	switch refusal := cmp.Or(s.ifNone, s.ifSome); {
	case answered && failure.Code == invalidText && refusal != nil:
		return refusal
	case unsent || answered && failure.SeverityUnlocalized == "ERROR":
		return store.Unavailable(err)
	}
	return store.Unknown(err)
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
