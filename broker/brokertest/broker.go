// Package brokertest runs a whole broker inside a test, and calls it over HTTP as its users do.
package brokertest

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/broker/server"
	"icebroker/conf"
)

// Secret is root's secret. A configuration gives it to other principals as $SECRET.
const Secret = "secret-for-tests"

// Broker is a running broker with a temporary data directory.
type Broker struct {
	URL string
	// Dir is a temporary folder, which a configuration names as $DIR.
	Dir  string
	Root *Client

	t       testing.TB
	config  string
	running atomic.Pointer[server.Server]
}

// Start serves a configuration that has no server section. It may begin with further keys of one, indented.
func Start(t testing.TB, config string) *Broker {
	t.Helper()
	b := &Broker{t: t, Dir: t.TempDir(), config: config}
	b.open()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { b.Server().ServeHTTP(w, r) }))
	t.Cleanup(func() {
		front.Close()
		require.NoError(t, b.Server().Close())
	})
	b.URL = front.URL
	b.Root = b.As("root")
	return b
}

// Server is the broker behind the URL.
func (b *Broker) Server() *server.Server { return b.running.Load() }

func (b *Broker) load() *conf.File {
	b.t.Helper()
	text := "server:\n  data-dir: $DIR/data\n  root-secret: $SECRET\n" + b.config
	path := filepath.Join(b.Dir, "icebroker.yaml")
	require.NoError(b.t, os.WriteFile(path, []byte(strings.NewReplacer("$DIR", b.Dir, "$SECRET", Secret).Replace(text)), 0o600))
	file, err := conf.Load(path)
	require.NoError(b.t, err)
	return file
}

func (b *Broker) open() {
	b.t.Helper()
	opened, err := server.Open(context.Background(), b.load(), io.Discard)
	require.NoError(b.t, err)
	b.running.Store(opened)
}

// Restart stops the broker and starts it again at the same URL. No request may be in flight.
func (b *Broker) Restart() {
	b.t.Helper()
	require.NoError(b.t, b.Server().Close())
	b.open()
}

// RestartWith is Restart with another configuration.
func (b *Broker) RestartWith(config string) {
	b.t.Helper()
	b.config = config
	b.Restart()
}

// Apply replaces the configuration of the running broker.
func (b *Broker) Apply(config string) {
	b.t.Helper()
	b.config = config
	require.NoError(b.t, b.Server().Apply(context.Background(), b.load()))
}

// Anonymous returns a client without a token.
func (b *Broker) Anonymous() *Client { return &Client{T: b.t, URL: b.URL, Header: http.Header{}} }

// As signs in as a principal whose secret is Secret.
func (b *Broker) As(principal string) *Client {
	b.t.Helper()
	return b.Anonymous().SignIn(principal, Secret)
}

// SignIn returns a client with a token.
func (c *Client) SignIn(id, secret string) *Client {
	c.T.Helper()
	form := url.Values{"grant_type": {"client_credentials"}, "client_id": {id}, "client_secret": {secret}, "scope": {"catalog"}}
	reply := c.With("Content-Type", "application/x-www-form-urlencoded").Post("oauth/tokens", form.Encode()).Want(http.StatusOK)
	return c.With("Authorization", "Bearer "+reply.Get("access_token").String())
}
