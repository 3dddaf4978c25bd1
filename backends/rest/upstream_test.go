package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/guard"
	"icebroker/backends/rest"
	"icebroker/backends/turns"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store/storetest"
)

const (
	table = model.KindTable
	view  = model.KindView

	tableJSON = `{ "format-version":2, "table-uuid":"9c12d441-03fe-4693-9a96-a0705ddf69c1", "location":"s3://b/t", "future":9007199254740993 }`
	loadJSON  = `{"metadata-location":"s3://b/t/1.json","metadata":` + tableJSON + `}`
)

var orders = model.Ident{Namespace: model.Namespace{"db"}, Name: "orders"}

func catalogOf(t testing.TB, connection settings.Connection) *model.Catalog {
	connection.Type = settings.ConnectionREST
	require.Empty(t, connection.Check())
	catalog := &model.Catalog{}
	catalog.Name, catalog.Connection = "partner", &connection
	return catalog
}

func open(t testing.TB, connection settings.Connection) backends.Backend {
	backend, err := rest.New(catalogOf(t, connection))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, backend.Close()) })
	return backend
}

func guarded(t testing.TB, connection settings.Connection) *guard.Guarded {
	replica := turns.NewReplica(storetest.New(t))
	t.Cleanup(replica.Close)
	g := guard.New(open(t, connection), "", catalogOf(t, connection), replica)
	t.Cleanup(func() { require.NoError(t, g.Close()) })
	return g
}

// upstream is a scripted catalog that records what it is sent, apart from requests for its configuration.
type upstream struct {
	*httptest.Server
	mu       sync.Mutex
	received []received
}

type received struct {
	line, body string
	header     http.Header
}

func startUpstream(t testing.TB, config string, handle http.HandlerFunc) *upstream {
	u := &upstream{}
	u.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/config" && config != "" {
			fmt.Fprint(w, config)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		u.mu.Lock()
		u.received = append(u.received, received{r.Method + " " + r.RequestURI, string(body), r.Header})
		u.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(u.Close)
	return u
}

// scripted returns a backend for an upstream with the default endpoints.
func scripted(t testing.TB, handle http.HandlerFunc) (backends.Backend, *upstream) {
	u := startUpstream(t, `{}`, handle)
	return open(t, settings.Connection{URI: u.URL}), u
}

func (u *upstream) lines() (lines []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, request := range u.received {
		lines = append(lines, request.line)
	}
	return lines
}

func (u *upstream) last() received {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.received[len(u.received)-1]
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func refuse(status int, kind, message string) http.HandlerFunc {
	return answer(status, fmt.Sprintf(`{"error":{"code":%d,"type":%q,"message":%q}}`, status, kind, message))
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// inTurn uses each handler once, and the last from then on.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		next := handlers[0]
		handlers = handlers[min(1, len(handlers)-1):]
		mu.Unlock()
		next(w, r)
	}
}

func parseCommit(t testing.TB, body string) *metadata.Commit {
	commit, err := metadata.ParseCommit([]byte(body))
	require.NoError(t, err)
	return commit
}
