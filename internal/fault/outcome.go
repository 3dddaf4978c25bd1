package fault

import "net/http"

// Outcome is what the result of an operation says about the change that it was to make.
type Outcome int

const (
	// Applied is the outcome of no error.
	Applied Outcome = iota
	// Refused is a verdict on the request: it is not applied, and sending it again as it is will not help.
	Refused
	// Transient says that nothing was changed, because something was down or busy. A later attempt may succeed.
	Transient
	// Unknown says that the change may be applied, now or later.
	Unknown
)

// OutcomeOf goes by the outermost Error in err's chain. Whoever makes that error chooses its kind by what it knows,
// and no later layer needs to look further. An error without a kind proves nothing.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Applied
	}
	switch kind := From(err).Kind; {
	case kind == Unavailable, kind == LoopDetected, kind.Status == http.StatusTooManyRequests:
		return Transient
	case kind.Status < http.StatusInternalServerError:
		return Refused
	}
	return Unknown
}

// IsRefusal reports whether err is a verdict on the request, as opposed to a failure.
func IsRefusal(err error) bool { return OutcomeOf(err) == Refused }

// NotApplied reports whether err proves that this attempt changed nothing.
func NotApplied(err error) bool {
	outcome := OutcomeOf(err)
	return outcome == Refused || outcome == Transient
}
