package backends

import (
	"errors"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// ErrDenied is the cause of a failure in which a healthy upstream refused the broker's own identity. The refusal may
// concern a single table, so it does not open the circuit breaker.
var ErrDenied = errors.New("the upstream refused the connection's identity")

// ErrSignIn is the cause of a failure in which the upstream did not accept the connection's user and password.
var ErrSignIn = errors.New("the user or the password was refused")

// ErrNoReader is the cause of refusing a reader, because the upstream vends keys and the connection has only a
// writer's identity to ask with.
var ErrNoReader = errors.New("the connection has no identity for readers")

// DestinationTakenError refuses a rename because the new name is in use. Its kind is fault.AlreadyExists. A caller
// that knows the objects by other names can return a copy with those.
type DestinationTakenError struct {
	From, To model.Ident
	// Holder is the kind of the object that has the new name.
	Holder model.Kind
}

func (e DestinationTakenError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the fault, in the words that Iceberg's compatibility kit expects.
func (e DestinationTakenError) Unwrap() error {
	holder := "Table"
	if e.Holder == model.KindView {
		holder = "View"
	}
	return fault.AlreadyExists.New("Cannot rename %s to %s. %s already exists", e.From, e.To, holder)
}

// RefuseDenied makes a verdict of a change that the upstream denied to the broker's own identity, and so did not apply. A
// commit that only failed would be reported as unknown. A read gets no verdict, because some engines take a 403 for absence.
func RefuseDenied(err error) error {
	if fault.Is(err, fault.Unavailable) && errors.Is(err, ErrDenied) {
		return fault.Forbidden.Wrap(fault.From(err).Cause, "%s", fault.From(err).Message)
	}
	return err
}
