package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"icebroker/backends/guard"
	"icebroker/broker/admission"
	"icebroker/broker/history"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/directory"
)

// Request is what a transport knows about a request before it is authenticated.
type Request struct {
	ID    string
	Realm string
	Token string
	// Address and UserAgent describe the client.
	Address, UserAgent string
	// FromConsole says that the token is a console session's, which may have been signed out.
	FromConsole bool
}

// entry begins the audit entry of an operation, which counts as denied until it is known to be otherwise.
func (r Request) entry(operation string) history.Entry {
	return history.Entry{
		Time: time.Now(), RequestID: r.ID, Realm: realmForAudit(r.Realm), Address: r.Address, UserAgent: r.UserAgent,
		Operation: operation, Outcome: history.Denied,
	}
}

// Session is one authenticated request. It is not safe for concurrent use.
type Session struct {
	broker  *Broker
	request Request
	caller  *policy.Caller
	decided bool
	// checksForwards is set once a forward has not led to what the request expected.
	checksForwards bool
	reserved       []reservation
}

// Begin authenticates a request and admits it. The caller must End the session.
func (b *Broker) Begin(ctx context.Context, request Request) (*Session, error) {
	s := &Session{broker: b, request: request}
	entry := request.entry("AUTHENTICATE")
	err := s.Refresh(ctx)
	if err == nil && request.FromConsole {
		entry.Principal, err = s.caller.Name(), b.authority.CheckSignedIn(ctx, request.Token)
	}
	if err == nil {
		entry.Principal, entry.Operation = s.caller.Name(), "ADMIT"
		err = b.admission.Enter(s.principalKey())
	}
	if err != nil {
		b.record(ctx, request, &entry, err)
		return nil, err
	}
	admission.Vouch(ctx)
	return s, nil
}

// asSystem runs a background job's work as an audited operation of the broker itself.
func (b *Broker) asSystem(ctx context.Context, realm, operation, object string, work func(*Session) error) error {
	system, err := b.authority.System(ctx, realm)
	if err != nil {
		return err
	}
	s := &Session{broker: b, request: Request{ID: rand.Text(), Realm: realm}, caller: system}
	return s.Audit(ctx, operation, object, func(entry *history.Entry) error {
		entry.Outcome = ""
		return work(s)
	})
}

// End gives up the session's place among the requests in flight, and the room for its body.
func (s *Session) End() {
	s.broker.admission.Leave(s.principalKey())
	for _, held := range s.reserved {
		held.budget.GiveBack(s.principalKey(), held.amount)
	}
}

// Principal is the caller's name.
func (s *Session) Principal() string { return s.caller.Name() }

// Realm is the caller's realm.
func (s *Session) Realm() string { return s.caller.Realm() }

func (s *Session) principalKey() admission.Principal {
	return admission.Principal{Realm: s.caller.Realm(), Name: s.caller.Name()}
}

// Caller is who the session acts as, with the realm as of the request's start or the last Refresh.
func (s *Session) Caller() *policy.Caller { return s.caller }

// Broker is the one that began the session.
func (s *Session) Broker() *Broker { return s.broker }

// Audited reports whether the request has had a decision, which is then in the audit log.
func (s *Session) Audited() bool { return s.decided }

// Refresh authenticates again, and so reads the realm's directory afresh.
func (s *Session) Refresh(ctx context.Context) error {
	caller, err := s.broker.authority.Authenticate(ctx, s.request.Realm, s.request.Token)
	if err == nil {
		s.caller = caller
	}
	return err
}

// IssueToken answers an OAuth2 token request.
func (b *Broker) IssueToken(ctx context.Context, request Request, form policy.TokenRequest) (*policy.Token, error) {
	entry := request.entry("ISSUE_TOKEN")
	token, err := b.authority.IssueToken(ctx, request.Realm, form)
	if err == nil {
		entry.Principal, entry.Actor = token.Principal, token.Actor
	} else {
		entry.ClientID = cmp.Or(form.ClientID, form.BasicUser)
	}
	b.record(ctx, request, &entry, err)
	return token, err
}

// realmForAudit bounds a name that nobody has vouched for.
func realmForAudit(realm string) string {
	return cmp.Or(realm[:min(len(realm), model.MaxNameLength)], model.DefaultRealm)
}

// Audit runs one operation and records its outcome. Until do clears entry.Outcome, which it does once the caller is
// authorized, an error counts as a denial.
func (s *Session) Audit(ctx context.Context, operation, object string, do func(entry *history.Entry) error) error {
	s.decided = true
	entry := s.request.entry(operation)
	entry.Realm, entry.Principal, entry.Actor, entry.Roles, entry.Object = s.Realm(), s.Principal(), s.caller.Actor(), s.caller.Roles(), object
	err := do(&entry)
	s.broker.record(ctx, s.request, &entry, err)
	return err
}

func (b *Broker) record(ctx context.Context, request Request, entry *history.Entry, err error) {
	switch {
	case err == nil:
		entry.Outcome = history.Allowed
	case fault.From(err).Kind.Status >= http.StatusInternalServerError:
		entry.Outcome = history.Failed
		if ctx.Err() == nil && !errors.Is(err, guard.ErrBreakerOpen) {
			slog.WarnContext(ctx, "request failed", "request-id", entry.RequestID, "operation", entry.Operation, "object", entry.Object, "error", err)
		}
	case errors.Is(err, fault.Forbidden):
		entry.Outcome = history.Denied
	case entry.Outcome == "" || entry.Principal != "" && !mayBeDenial(err):
		entry.Outcome = history.Refused
	}
	if err != nil {
		entry.Error = fault.From(err).Kind.Type
	}
	b.history.Record(entry)
	b.metrics.observeRequest(entry, request.FromConsole)
}

// mayBeDenial is false for a request that was malformed or throttled. A denial may be disguised as an absence.
func mayBeDenial(err error) bool {
	status := fault.From(err).Kind.Status
	return status == http.StatusUnauthorized || status == http.StatusNotFound
}

// May reports whether the caller may do an operation, so that a page can leave out what would be refused.
func (s *Session) May(ctx context.Context, op *policy.Operation, on model.Securable) bool {
	allowed, _ := s.caller.Allows(ctx, op, on)
	return allowed
}

// Change names the session as the author of an edit to the directory.
func (s *Session) Change(operation string) directory.Change {
	return directory.Change{Actor: s.Principal(), Operation: operation, RequestID: s.request.ID}
}
