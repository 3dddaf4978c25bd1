package hive

import (
	"errors"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/hive/metastore"
	"icebroker/internal/fault"
)

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// unavailable is the error for a failed call that changes no table or database. The metastore's own message goes only
// to the log, because it can quote its database's URL.
func unavailable(err error) error {
	switch {
	case err == nil || is[*fault.Error](err):
		return err
	case errors.Is(err, metastore.ErrSignIn):
		return fault.Unavailable.Wrap(err, "The broker could not sign in to the Hive Metastore; the server's log has the cause")
	case isDenied(err):
		return fault.Unavailable.Wrap(errors.Join(backends.ErrDenied, err), "The Hive Metastore denies this to the broker's own identity")
	case errors.Is(err, metastore.ErrNotSent), errors.Is(err, metastore.ErrNoReply):
		return fault.Unavailable.Wrap(err, "The Hive Metastore cannot be reached")
	}
	return fault.Unavailable.Wrap(err, "The Hive Metastore failed; the server's log has the cause")
}

// mutationError gives the failure of a mutation its fault kind. A MetaException leaves the outcome unknown, because it
// may come from a listener that runs after the change.
func mutationError(err error) error {
	if refusal, refused := refusalOf(err); refused {
		return fault.BadRequest.New("The Hive Metastore refused the change: %s", refusal)
	}
	switch {
	case err == nil || errors.Is(err, bridge.ErrLostRace) || is[*fault.Error](err):
		return err
	case isModified(err):
		return bridge.ErrLostRace
	case errors.Is(err, metastore.ErrNotSent) || metastore.IsUnknownMethod(err):
		return unavailable(err)
	case isDenied(err):
		return fault.StateUnknown.Wrap(errors.Join(backends.ErrDenied, err), "The Hive Metastore denied part of the change to the broker's own identity")
	}
	return fault.StateUnknown.Wrap(err, "The Hive Metastore did not confirm the change; the server's log has the cause")
}

func refusalOf(err error) (message string, refused bool) {
	if invalid, ok := errors.AsType[*hms.InvalidOperationException](err); ok {
		return invalid.Message, true
	}
	if invalid, ok := errors.AsType[*hms.InvalidObjectException](err); ok {
		return invalid.Message, true
	}
	return "", false
}

func isInvalidChange(err error) bool {
	_, refused := refusalOf(err)
	return refused
}

// isModified recognises the answer to an alter whose expected value does not hold.
func isModified(err error) bool { return metaExceptionContains(err, "The table has been modified") }

func isDenied(err error) bool {
	return metaExceptionContains(err, "AccessControlException") || metaExceptionContains(err, "Permission denied")
}

// metaExceptionContains searches the message of a MetaException, the one type that the metastore has for most failures.
func metaExceptionContains(err error, words string) bool {
	exception, ok := errors.AsType[*hms.MetaException](err)
	return ok && strings.Contains(exception.Message, words)
}
