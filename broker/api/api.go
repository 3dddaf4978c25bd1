// Package api is what the HTTP APIs have in common: it authenticates a request, and turns an error into the answer that
// Iceberg and Polaris clients expect.
//
// Each subpackage serves one protocol as a list of Routes, which Mount adds to a Mux. A route's handler gets an
// Exchange: the request, its answer and the caller's session.
//
// It may import broker, broker/admin, broker/inspect and the layers beneath them, but none of its subpackages.
package api

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"icebroker/backends"
	"icebroker/broker"
	"icebroker/broker/admin"
	"icebroker/broker/inspect"
	"icebroker/internal/fault"
	"icebroker/policy"
)

// Headers that every API understands.
const (
	RealmHeader     = "Polaris-Realm"
	RequestIDHeader = "X-Request-Id"
)

// Route is one authenticated operation of an API.
type Route struct {
	Method string
	// Path is a pattern of http.ServeMux. Its wildcard {prefix}, if any, is the catalog's name.
	Path string
	// Handle writes the answer, or returns an error without having written anything.
	Handle func(*Exchange) error
	// MaySend authorizes a caller as far as it can without the body, before a large one is read. By default the caller
	// needs a grant in the route's catalog or, if the path names none, in any.
	MaySend func(*Exchange) error
	// Commits marks a route that commits. Every error on it but a definite refusal is answered as "state unknown".
	Commits bool
}

// Exchange is a request and its answer.
type Exchange struct {
	http.ResponseWriter
	Request *http.Request
	Session *broker.Session

	maySend func(*Exchange) error
	body    []byte
	bodyErr error
}

// Context is the request's.
func (x *Exchange) Context() context.Context { return x.Request.Context() }

// Admin returns the session's administrative operations.
func (x *Exchange) Admin() admin.Session { return admin.As(x.Session) }

// Inspect returns the session's inspections.
func (x *Exchange) Inspect() inspect.Session { return inspect.As(x.Session) }

// Mux remembers the routes that are mounted on it, so that a test can show that each refuses strangers.
type Mux struct {
	http.ServeMux
	Routes []Route
}

// Mount serves routes on mux.
func Mount(mux *Mux, b *broker.Broker, routes []Route) {
	mux.Routes = append(mux.Routes, routes...)
	for _, route := range routes {
		if route.MaySend == nil {
			route.MaySend = mayEnterCatalog
		}
		mux.HandleFunc(route.Method+" "+route.Path, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(b, route, w, r); err != nil {
				if route.Commits {
					err = asCommitAnswer(b, err)
				}
				WriteError(w, err)
			}
		})
	}
}

func serve(b *broker.Broker, route Route, w http.ResponseWriter, r *http.Request) error {
	if via := r.Header.Get(backends.ViaHeader); via != "" {
		r = r.WithContext(backends.WithVia(r.Context(), via))
	}
	session, err := b.Begin(r.Context(), Identify(w, r))
	if err != nil {
		return err
	}
	defer session.End()
	if err := route.Handle(&Exchange{ResponseWriter: w, Request: r, Session: session, maySend: route.MaySend}); err != nil {
		return session.Refuse(r.Context(), r.PathValue("prefix"), err)
	}
	return nil
}

// asCommitAnswer never lets a commit get 503 or 429, after which older Java clients resend it and then delete their
// data files.
func asCommitAnswer(b *broker.Broker, err error) error {
	if !fault.IsRefusal(err) {
		b.CountUnknownCommit()
		return fault.StateUnknown.New("%s", fault.From(err).Message)
	}
	return err
}

var usableRequestID = regexp.MustCompile(`^[\w.:-]{1,64}$`)

// Identify reads a request's realm and bearer token, and gives it an id, which the answer carries.
func Identify(w http.ResponseWriter, r *http.Request) broker.Request {
	request := broker.Request{ID: r.Header.Get(RequestIDHeader), Realm: r.Header.Get(RealmHeader), Token: policy.BearerToken(r), UserAgent: r.UserAgent()}
	request.Address, _, _ = net.SplitHostPort(r.RemoteAddr)
	if request.ID == "" || !usableRequestID.MatchString(request.ID) {
		var random [8]byte
		_, _ = rand.Read(random[:]) // it never fails
		request.ID = hex.EncodeToString(random[:])
	}
	w.Header()[RequestIDHeader] = []string{request.ID}
	return request
}

// Origin returns the server's address as a request's client knows it, without a trailing slash. That is publicURL, if
// one is configured.
func Origin(publicURL string, r *http.Request) string {
	switch {
	case publicURL != "":
		return strings.TrimSuffix(publicURL, "/")
	case r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https":
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// ErrorBody is the error format of the Iceberg and Polaris specifications.
type ErrorBody struct {
	Error struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Code    int    `json:"code"`
	} `json:"error"`
}

// WriteError shows only what err says is safe to show.
func WriteError(w http.ResponseWriter, err error) {
	known := fault.From(err)
	var body ErrorBody
	body.Error.Message, body.Error.Type, body.Error.Code = known.Message, known.Kind.Type, known.Kind.Status
	if id := w.Header().Get(RequestIDHeader); id != "" && known.Kind.Status >= http.StatusInternalServerError {
		body.Error.Message += fmt.Sprintf(" (request %s)", id)
	}
	if known.Kind.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = WriteJSON(w, known.Kind.Status, body) // strings and a number always encode
}
