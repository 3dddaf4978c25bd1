//go:build integration

package glue

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/backends/turns"
	"icebroker/cache"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// lake is a database in the emulator, its warehouse, and one broker in front of them.
type lake struct {
	backends.Backend
	*require.Assertions
	t         *testing.T
	warehouse string
	namespace model.Namespace
	driver    *driver
	store     store.Store
}

func open(t *testing.T) *lake {
	l := &lake{Assertions: require.New(t), t: t, store: storetest.New(t), warehouse: "file://" + t.TempDir(), namespace: model.Namespace{"n" + strings.ToLower(rand.Text()[:10])}}
	l = l.replica(connectionTo(testenv.SharedGlue(t).Endpoint))
	_, err := l.CreateNamespace(t.Context(), l.namespace, nil)
	l.NoError(err)
	return l
}

func connectionTo(endpoint string) settings.Connection {
	return settings.Connection{Type: settings.ConnectionGlue, URI: endpoint, Timeout: settings.Duration(2 * time.Minute), Auth: &settings.Auth{
		Type: settings.AuthSigV4, RESTAuth: settings.RESTAuth{SigningRegion: testenv.GlueRegion, AccessKeyID: "USER", SecretAccessKey: "secret"},
	}}
}

// replica is another broker, with a cache of its own.
func (l *lake) replica(connection settings.Connection) *lake {
	l.Empty(connection.Check())
	catalog := &model.Catalog{CatalogSettings: model.CatalogSettings{Connection: &connection, Storage: &settings.Storage{Warehouse: l.warehouse}}}
	replica := turns.NewReplica(l.store)
	l.t.Cleanup(replica.Close)
	made, err := New(catalog, replica)
	l.NoError(err)
	files, err := cache.New(cache.Options{})
	l.NoError(err)
	other := *l
	other.driver, other.Backend = made.(*driver), bridge.New(made, catalog, storage.Open(&catalog.CatalogSettings), files)
	return &other
}

// call is a request on its way to Glue. An interceptor may answer it, and it is passed on if not.
type call struct {
	header          http.Header
	operation, body string
	writer          http.ResponseWriter
	glue            http.Handler
	answered        bool
}

func (c *call) mutates() bool { return !strings.HasPrefix(c.operation, "Get") }

// refuse answers as AWS's JSON protocol does.
func (c *call) refuse(status int, code string) {
	c.answered = true
	c.writer.Header().Set("Content-Type", "application/x-amz-json-1.1")
	c.writer.WriteHeader(status)
	fmt.Fprintf(c.writer, `{"__type":%q,"message":"refused by the test"}`, code)
}

// deliver passes the request on and throws the answer away. It returns the status.
func (c *call) deliver() int {
	request, answer := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(c.body)), httptest.NewRecorder()
	request.Header = c.header
	c.glue.ServeHTTP(answer, request)
	return answer.Code
}

// interceptor returns a connection whose every call meets intercept first, one at a time.
func (l *lake) interceptor(intercept func(*call)) settings.Connection {
	target, err := url.Parse(testenv.SharedGlue(l.t).Endpoint)
	l.NoError(err)
	glue := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	var turn sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		c := &call{header: r.Header, operation: strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."), body: string(body), writer: w, glue: glue}
		if intercept(c); !c.answered {
			glue.ServeHTTP(w, r)
		}
	}))
	l.t.Cleanup(server.Close)
	return connectionTo(server.URL)
}

func (l *lake) intercepted(intercept func(*call)) *lake { return l.replica(l.interceptor(intercept)) }

// atChange is a broker whose nth change meets intercept.
func (l *lake) atChange(n int, intercept func(*call)) *lake {
	return l.intercepted(func(c *call) {
		if c.mutates() {
			if n--; n == 0 {
				intercept(c)
			}
		}
	})
}

func (l *lake) java(call string, id model.Ident) ([]string, error) {
	return testenv.SharedGlue(l.t).Java(l.warehouse).Call(l.t, call, id.String())
}

func (l *lake) id(name string) model.Ident { return model.Ident{Namespace: l.namespace, Name: name} }

const idColumn = `{"id":1,"name":"id","required":false,"type":"long"}`

func (l *lake) tryCreate(id model.Ident, columns string) (*backends.Object, error) {
	body := fmt.Appendf(nil, `{"name":"x","schema":{"type":"struct","fields":[%s]}}`, columns)
	return l.Create(l.t.Context(), model.KindTable, id, backends.CreateRequest{Body: body})
}

func (l *lake) create(name string) model.Ident {
	l.t.Helper()
	_, err := l.tryCreate(l.id(name), idColumn)
	l.NoError(err)
	return l.id(name)
}

func (l *lake) update(id model.Ident, updates string) error {
	commit, err := metadata.ParseCommit([]byte(`{"requirements":[],"updates":[` + updates + `]}`))
	if err == nil {
		_, err = l.Commit(l.t.Context(), model.KindTable, id, commit)
	}
	return err
}

const setColour = `{"action":"set-properties","updates":{"colour":"blue"}}`

func (l *lake) metadata(id model.Ident) string {
	l.t.Helper()
	object, err := l.Load(l.t.Context(), model.KindTable, id, backends.LoadOptions{})
	l.NoError(err)
	return string(object.Metadata)
}

// stored is what an engine finds in Glue.
func (l *lake) stored(id model.Ident) *entry {
	l.t.Helper()
	found, err := l.driver.get(l.t.Context(), id)
	l.NoError(err)
	return found
}

func (l *lake) names(listing backends.Listing, err error) []string {
	l.t.Helper()
	l.NoError(err)
	return listing.Names
}

func (l *lake) tables() []string {
	l.t.Helper()
	return l.names(l.List(l.t.Context(), model.KindTable, l.namespace, backends.Page{}))
}
