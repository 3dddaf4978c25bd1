package jdbc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
)

// The SQL states that the driver tells apart, as PostgreSQL has them.
const (
	stateDuplicate     = "23505"
	stateSerialization = "40001"
	stateDeadlock      = "40P01"
	stateTooLong       = "22001"
	stateBadCharacter  = "22021"
	stateNoEquivalent  = "22P05"
	stateDenied        = "42501"
	stateNoTable       = "42P01"
	stateNoDatabase    = "3D000"
	stateReadOnly      = "25006"
	stateSignIn        = "28000"
	classSignIn        = "28"
)

// mysqlStates goes by MySQL's error numbers, because its own states are too coarse.
var mysqlStates = map[uint16]string{
	1062: stateDuplicate, 1020: stateSerialization, 1213: stateDeadlock, 1406: stateTooLong,
	1267: stateNoEquivalent, 1270: stateNoEquivalent, 1366: stateNoEquivalent, 3988: stateNoEquivalent,
	1044: stateDenied, 1142: stateDenied, 1143: stateDenied, 1146: stateNoTable, 1049: stateNoDatabase,
	1290: stateReadOnly, 1792: stateReadOnly, 1045: stateSignIn, 1698: stateSignIn,
}

// stateOf returns "" for an error that is not the database's own answer.
func stateOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	if answer, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return mysqlStates[answer.Number]
	}
	return ""
}

// notApplied is the error of a read, or of a statement whose transaction is then rolled back. The database's own
// message goes only to the log.
func notApplied(err error) error {
	if err == nil {
		return nil
	}
	switch state := stateOf(err); {
	case state == stateDuplicate, state == stateSerialization, state == stateDeadlock:
		return bridge.ErrLostRace
	case state == stateTooLong:
		return fault.BadRequest.Wrap(err, "A value is too long for the JDBC catalog, which usually holds 255 characters of a name or key, and 1,000 of a location or value")
	case state == stateBadCharacter, state == stateNoEquivalent:
		return fault.BadRequest.Wrap(err, "A name or value has a character that the JDBC catalog's database cannot hold")
	case state == stateDenied:
		return fault.Unavailable.Wrap(errors.Join(backends.ErrDenied, err), "The JDBC catalog's database denies this to the broker's own user")
	case state == stateReadOnly:
		return fault.Unavailable.Wrap(errors.Join(backends.ErrDenied, err), "The JDBC catalog's database is read-only")
	case state == stateNoTable:
		return fault.Unavailable.Wrap(err, "The database lacks iceberg_tables or iceberg_namespace_properties, which an engine's JDBC catalog creates")
	case state == stateNoDatabase:
		return fault.Unavailable.Wrap(err, "The server has no database of the name in the connection's uri")
	case strings.HasPrefix(state, classSignIn):
		if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
			err = answer // without the attempt at TLS, whose failure is not the cause
		}
		return fault.Unavailable.Wrap(fmt.Errorf("%w: %w", backends.ErrSignIn, err), "The broker could not sign in to the JDBC catalog's database; the server's log has the cause")
	}
	return fault.Unavailable.Wrap(err, "The JDBC catalog's database failed or cannot be reached; the server's log has the cause")
}

func commitError(err error) error {
	switch state := stateOf(err); {
	case err == nil:
		return nil
	case state == stateSerialization, state == stateDeadlock:
		return bridge.ErrLostRace
	}
	return fault.StateUnknown.Wrap(err, "The JDBC catalog's database did not confirm the change; the server's log has the cause")
}
