package history

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// Limits on a search.
const (
	defaultLimit = 100
	MaxLimit     = 1000
	// maxWork bounds a search whose filters, each common, seldom hold together.
	maxWork = 100_000
)

// Query selects entries of one realm. A zero field selects all.
type Query struct {
	Realm string
	// Catalog confines the answer to what happened in one catalog, even if Object has been elsewhere.
	Catalog string
	// NotBefore confines it likewise, whatever Since says.
	NotBefore time.Time
	// Object is a path, as PathOf makes them. It selects that object and what lies beneath it.
	Object model.Namespace
	// UUID is that of the table or view that is at Object now, if the caller knows it.
	UUID string
	// Principal also selects what it did as an actor, and the sign-ins that failed with it as the client id.
	Principal, Operation, Outcome string
	Since, Until                  time.Time
	// After is the Next of the page before.
	After string
	Limit int
}

// Page holds entries, newest first.
type Page struct {
	// CompleteSince is the time from which the history has every request.
	CompleteSince time.Time `json:"complete-since"`
	Entries       []*Entry  `json:"records"`
	// Next is empty on the last page. A page that is short, or empty, can still have one.
	Next string `json:"next,omitempty"`
	// Notes say why the answer may not be what the reader takes it for.
	Notes []string `json:"notes,omitempty"`
}

// position is an entry's place in the order of a search. One with an empty id comes before every entry of its time.
type position struct {
	time time.Time
	id   string
}

func (p position) precedes(e *Entry) bool {
	return cmp.Or(e.Time.Compare(p.time), strings.Compare(p.id, e.ID)) < 0
}

func (p position) String() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", p.time.UnixNano(), p.id))
}

func parsePosition(text string) (position, error) {
	decoded, _ := base64.RawURLEncoding.DecodeString(text)
	digits, id, found := strings.Cut(string(decoded), " ")
	nanoseconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !found {
		return position{}, fault.BadRequest.New("after must be the next of an earlier page")
	}
	return position{time.Unix(0, nanoseconds), id}, nil
}

// endOfTime is later than any entry.
var endOfTime = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// Search returns one page of the entries that a query selects.
func (a *Archive) Search(ctx context.Context, q Query) (_ *Page, err error) {
	if q.Limit < 0 || q.Limit > MaxLimit {
		return nil, fault.BadRequest.New("limit must be from 1 to %d", MaxLimit)
	}
	if q.Outcome != "" && !slices.Contains(Outcomes, q.Outcome) {
		return nil, fault.BadRequest.New("outcome must be one of %s", strings.Join(Outcomes, ", "))
	}
	if !q.Since.Before(q.end()) {
		return nil, fault.BadRequest.New("since must be before until")
	}
	if q.NotBefore.After(q.Since) {
		q.Since = q.NotBefore
	}
	q.Limit, q.Operation = cmp.Or(q.Limit, defaultLimit), strings.ToUpper(strings.ReplaceAll(q.Operation, "-", "_"))
	from := position{time: q.end()}
	if q.After != "" {
		if from, err = parsePosition(q.After); err != nil {
			return nil, err
		}
	}
	r, err := a.newReader(ctx)
	if err != nil {
		return nil, err
	}
	known, err := r.follow(ctx, q.Realm, q.Object, q.UUID)
	if err != nil {
		return nil, err
	}
	page, s := &Page{Entries: []*Entry{}}, r.scan(q.terms(known), q.Since, from.time)
	for page.Next == "" {
		// The entry after the last shows that there is another page. Filters that have dropped many will drop more.
		when, entries, err := s.next(ctx, max(q.Limit+1-len(page.Entries), s.work-2*len(page.Entries)))
		if err != nil {
			return nil, err
		}
		if when == "" {
			break
		}
		for _, e := range entries {
			if !from.precedes(e) || !q.matches(e) || len(q.Object) > 0 && !known.includes(e) {
				continue
			}
			if len(page.Entries) == q.Limit {
				page.Next = from.String()
				break
			}
			page.Entries, from = append(page.Entries, e), position{e.Time, e.ID}
		}
		if page.Next == "" && s.work > maxWork {
			page.Next = position{time: when.start().Add(-1)}.String()
		}
	}
	page.CompleteSince, _, err = a.beginning(ctx)
	return page, err
}

// Each visits the entries that a query's Realm, Catalog and Since select, newest first. It returns the time from which
// the history is complete.
func (a *Archive) Each(ctx context.Context, q Query, visit func(*Entry)) (time.Time, error) {
	r, err := a.newReader(ctx)
	if err != nil {
		return time.Time{}, err
	}
	err = r.each(ctx, q.terms(nil), q.Since, math.MaxInt, func(e *Entry) bool {
		if q.matches(e) {
			visit(e)
		}
		return true
	})
	if err != nil {
		return time.Time{}, err
	}
	beginning, _, err := a.beginning(ctx)
	return beginning, err
}

// each visits the entries that have any of some terms, newest first, until visit returns false, which is expected after
// about wanted of them.
func (r *reader) each(ctx context.Context, terms []term, since time.Time, wanted int, visit func(*Entry) bool) error {
	for s := r.scan(terms, since, endOfTime); ; {
		when, entries, err := s.next(ctx, wanted)
		if err != nil || when == "" || slices.ContainsFunc(entries, func(e *Entry) bool { return !visit(e) }) {
			return err
		}
	}
}

func (q *Query) end() time.Time {
	if q.Until.IsZero() || q.Until.After(endOfTime) {
		return endOfTime
	}
	return q.Until
}

// terms picks the filter that is likely to select the fewest entries.
func (q *Query) terms(known *names) []term {
	one := func(field, value string) []term { return []term{{q.Realm, field, value}} }
	switch {
	case len(q.Object) > 2:
		return known.terms(q.Realm)
	case q.Principal != "":
		return one(byPrincipal, q.Principal)
	case q.Outcome != "" && q.Outcome != Allowed:
		return one(byOutcome, q.Outcome)
	case q.Operation != "" && (len(q.Object) == 0 || !Reads(q.Operation)):
		return one(byOperation, q.Operation)
	case len(q.Object) > 0:
		return known.terms(q.Realm)
	case q.Catalog != "":
		return one(byPath, q.Catalog)
	}
	return one(byRealm, "")
}

func (q *Query) matches(e *Entry) bool {
	is := func(wanted string, actual ...string) bool { return wanted == "" || slices.Contains(actual, wanted) }
	// An entry that is counted has the time of its first request, and the others may have come until its minute ended.
	latest := e.Time
	if e.Count > 1 {
		latest = e.Time.Truncate(time.Minute).Add(time.Minute - 1)
	}
	return is(q.Principal, e.Principal, e.Actor, e.ClientID) && is(q.Operation, e.Operation) && is(q.Outcome, e.Outcome) &&
		!latest.Before(q.Since) && e.Time.Before(q.end()) &&
		(q.Catalog == "" || slices.ContainsFunc(e.Subjects, func(s Subject) bool { return s.Catalog == q.Catalog }))
}
