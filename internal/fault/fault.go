// Package fault defines the errors that callers may see, and what each says about a change.
//
// An Error has a Kind, which is an HTTP status with an exception's name, and a message that is safe to show. Any other
// error is internal: it is logged, and the caller gets a generic message. OutcomeOf sorts every error into refused,
// transient or unknown, and is the only place that does.
//
// It imports nothing of the project's.
package fault

import (
	"errors"
	"net/http"
	"strings"
)

// Kind is an HTTP status with the exception name that Iceberg and Polaris clients branch on.
// It is an error itself, so errors.Is(err, fault.NoSuchTable) works.
type Kind struct {
	Status int
	Type   string
}

// The kinds that icebroker raises itself. A remote catalog may add others.
var (
	BadRequest        = Kind{http.StatusBadRequest, "BadRequestException"}
	IllegalArgument   = Kind{http.StatusBadRequest, "IllegalArgumentException"}
	Validation        = Kind{http.StatusBadRequest, "ValidationException"}
	Unauthenticated   = Kind{http.StatusUnauthorized, "NotAuthorizedException"}
	Forbidden         = Kind{http.StatusForbidden, "ForbiddenException"}
	NotFound          = Kind{http.StatusNotFound, "NotFoundException"}
	NoSuchCatalog     = Kind{http.StatusNotFound, "NoSuchWarehouseException"}
	NoSuchNamespace   = Kind{http.StatusNotFound, "NoSuchNamespaceException"}
	NoSuchTable       = Kind{http.StatusNotFound, "NoSuchTableException"}
	NoSuchView        = Kind{http.StatusNotFound, "NoSuchViewException"}
	Unsupported       = Kind{http.StatusNotAcceptable, "UnsupportedOperationException"}
	AlreadyExists     = Kind{http.StatusConflict, "AlreadyExistsException"}
	NamespaceNotEmpty = Kind{http.StatusConflict, "NamespaceNotEmptyException"}
	// CommitFailed says that a change is not applied, and may succeed on fresh state.
	CommitFailed  = Kind{http.StatusConflict, "CommitFailedException"}
	TooLarge      = Kind{http.StatusRequestEntityTooLarge, "RequestTooLargeException"}
	Unprocessable = Kind{http.StatusUnprocessableEntity, "UnprocessableEntityException"}
	RateLimited   = Kind{http.StatusTooManyRequests, "TooManyRequestsException"}
	Internal      = Kind{http.StatusInternalServerError, "InternalServerError"}
	// StateUnknown says that a change may or may not be applied, now or later.
	StateUnknown = Kind{http.StatusInternalServerError, "CommitStateUnknownException"}
	// Unavailable says that a store, a bucket or an upstream failed, and that nothing was changed.
	Unavailable = Kind{http.StatusServiceUnavailable, "ServiceUnavailableException"}
	// LoopDetected says that a request came back to a catalog that had sent it on. Nothing was changed.
	LoopDetected = Kind{http.StatusLoopDetected, "LoopDetectedException"}
)

func (k Kind) Error() string { return k.Type }

// New returns an error whose message is shown to the caller, shortened to MaxMessageSize.
func (k Kind) New(format string, args ...any) error { return k.Wrap(nil, format, args...) }

// Wrap is New with a cause, which is logged and never shown.
func (k Kind) Wrap(cause error, format string, args ...any) error {
	return &Error{Kind: k, Message: message(format, args...), Cause: cause}
}

// Error is a failure with a message that is safe to show.
type Error struct {
	Kind    Kind
	Message string
	Cause   error
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Message
	}
	return e.Message + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// Is matches the error's kind.
func (e *Error) Is(target error) bool { return target == error(e.Kind) }

// From returns the outermost Error in err's chain, or an Internal one that hides err.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Kind: Internal, Message: "Internal error; the server's log has the cause", Cause: err}
}

// Is reports whether err's own kind is the given one. errors.Is would also match the cause of an unknown outcome.
func Is(err error, kind Kind) bool { return err != nil && From(err).Kind == kind }

// IsAbsent reports whether err says that something does not exist.
func IsAbsent(err error) bool {
	return err != nil && From(err).Kind.Status == http.StatusNotFound
}

// InFull returns err's message with its cause, for a command that has no server's log to point to.
func InFull(err error) string {
	return strings.NewReplacer("; the server's log has the cause", "", ": the server's log has the cause", "").Replace(err.Error())
}
