package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"icebroker/internal/fault"
)

// How long a store on the network waits before it gives up on a call.
const (
	ReadTimeout  = 5 * time.Second
	WriteTimeout = 10 * time.Second
	// ListTimeout leaves time for a million records.
	ListTimeout = 30 * time.Second
)

// Stats describe a store's work since it was opened.
type Stats struct {
	// Queries counts the calls of Get, GetAll, Versions, List and Apply.
	Queries int64
	// InUse and Idle count connections.
	InUse, Idle int
}

// NewVersion returns a version that is neither Absent nor Any. The generator is seeded by the operating system.
func NewVersion() Version { return Version(1 + rand.Int64N(math.MaxInt64)) }

// Compare orders keys by scope, then name.
func (k Key) Compare(other Key) int {
	return cmp.Or(strings.Compare(k.Scope, other.Scope), strings.Compare(k.Name, other.Name))
}

// Bounds returns the names that a Range selects: from low, up to but not including high. High is not valid UTF-8.
func (r Range) Bounds() (low, high string) {
	low = r.Prefix
	if r.After != "" {
		low = max(low, r.After+"\x00")
	}
	return low, r.Prefix + "\xff"
}

// Ordered checks a batch and sorts a copy of its writes by key. Writers that lock in this order cannot deadlock.
func (b Batch) Ordered() (Batch, error) {
	b.Writes = slices.Clone(b.Writes)
	slices.SortFunc(b.Writes, func(x, y Write) int { return x.Key.Compare(y.Key) })
	for i, write := range b.Writes {
		switch key := write.Key; {
		case len(key.Scope)+len(key.Name) > MaxKeyLength:
			return b, fault.BadRequest.New("The name is too long to store: the limit is %d bytes in all", MaxKeyLength)
		case !isText(key.Scope) || !isText(key.Name):
			return b, fault.BadRequest.New("A name may not hold NUL or invalid UTF-8")
		case i > 0 && key == b.Writes[i-1].Key:
			return b, fmt.Errorf("the key %q appears twice in one batch", key)
		case write.Action == Check && write.Expect == Absent:
			return b, fmt.Errorf("a batch cannot check that %q stays absent", key)
		}
	}
	return b, nil
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// Refused reports whether err says that the store rejected a batch, as opposed to failing.
func Refused(err error) bool { return errors.Is(err, ErrConflict) || errors.Is(err, ErrNotEmpty) }

// Unavailable marks a failure that changed nothing. It passes nil and refusals through.
func Unavailable(err error) error {
	if err == nil || Refused(err) {
		return err
	}
	return fault.Unavailable.Wrap(err, "The store is unavailable")
}

// Unknown marks the failure of a write that may have been applied. It passes nil and refusals through.
func Unknown(err error) error {
	if err == nil || Refused(err) {
		return err
	}
	return fault.StateUnknown.Wrap(err, "The store did not confirm the change, which may or may not be applied")
}
