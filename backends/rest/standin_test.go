package rest_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	bt "icebroker/broker/brokertest"
	"icebroker/broker/inspect/engines"
	"icebroker/internal/testenv"
)

// A vendor describes how a catalog that cannot run here answers.
type vendor struct {
	// name is its heading in docs/rest.md.
	name string
	// base is the path of its API, and warehouse what it wants to be asked for.
	base, warehouse string
	// config is its configuration, which names prefix.
	config, prefix string
	// signingName is set if it wants AWS signatures, and scope if it issues tokens only for that.
	signingName, scope string
	// namespaceLocation is that of the namespace db.
	namespaceLocation string
	// ignoresCase makes it match names as Lakekeeper's collation does, which also skips invisible characters.
	ignoresCase bool
	// managedRoot is where it puts a table that names no location.
	managedRoot string
	// acceptsSecret, if set, checks the client secret of a request for a token.
	acceptsSecret func(secret string) bool
	// extras returns the members that follow the metadata in a table's answer.
	extras func(r *http.Request) string
	// quirk returns the vendor's own handler for a request, or nil. route is the method, and the path after the prefix.
	quirk func(route string, r *http.Request, body string) http.HandlerFunc
}

// A standIn is a vendor with the table db.orders, behind the catalog c of a broker. The principal reader may read that
// table, and maker may only create others.
type standIn struct {
	vendor
	*bt.Broker
	upstream     *upstream
	brokerConfig string

	mu sync.Mutex
	// tables holds each table's location.
	tables map[string]string
	token  string
}

const (
	tables   = "c/namespaces/db/tables"
	ordersAt = tables + "/orders"
)

// start connects as the documentation says. more is further YAML, indented to continue the connection or the catalog.
func (v vendor) start(t *testing.T, more string) *standIn {
	t.Parallel()
	s := &standIn{vendor: v, tables: map[string]string{"orders": "s3://b/db/orders"}, token: "KEY-secret"}
	s.upstream = startUpstream(t, "", s.ServeHTTP)
	connection := testenv.VendorConnections(t, s.upstream.URL)[v.name]
	require.NotEmpty(t, connection, "docs/rest.md has no connection for %s", v.name)
	if before, after, found := strings.Cut(connection, "${file:service-account.json}"); found {
		connection = before + strconv.Quote(serviceAccount(t, s.upstream.URL+"/token")) + after
	}
	s.brokerConfig = `
principals:
  reader: {secret: $SECRET, roles: [readers]}
  maker: {secret: $SECRET, roles: [makers]}
catalogs:
  c:
    roles:
      readers: {members: [readers], grants: [{namespace: db, table: orders, privileges: [TABLE_READ_DATA]}]}
      makers: {members: [makers], grants: [{namespace: db, privileges: [TABLE_CREATE]}]}
` + strings.NewReplacer("${UPSTREAM_KEY}", "KEY", "${UPSTREAM_SECRET}", s.token).Replace(connection) + more
	s.Broker = bt.Start(t, s.brokerConfig)
	s.Root.Get(ordersAt).Want(200, "s3://b/db/orders")
	return s
}

func serviceAccount(t *testing.T, tokenURI string) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "broker@example.com", "token_uri": tokenURI,
		"private_key": pemOf("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)),
	})
	require.NoError(t, err)
	return string(account)
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	s.handler(r)(w, r)
}

func (s *standIn) handler(r *http.Request) http.HandlerFunc {
	path, routed := strings.CutPrefix(r.URL.EscapedPath(), s.base+"/v1/"+s.prefix+"/")
	bearer := r.Header.Get("Authorization")
	switch {
	case strings.Contains(r.URL.Path, "/token") && r.FormValue("scope") != s.scope:
		return answer(400, `{"error":"invalid_scope"}`)
	case strings.Contains(r.URL.Path, "/token") && s.acceptsSecret != nil && !s.acceptsSecret(r.FormValue("client_secret")):
		return answer(401, `{"error":"unauthorized_client"}`)
	case strings.Contains(r.URL.Path, "/token"):
		return answer(200, fmt.Sprintf(`{"access_token":%q,"token_type":"bearer","expires_in":3600}`, s.token))
	case s.signingName != "" && !signedBy(r, "KEY", s.signingName), s.signingName == "" && bearer != "Bearer "+s.token && bearer != "Bearer viewer":
		return answer(401, "")
	case r.URL.Path == s.base+"/v1/config" && r.FormValue("warehouse") == s.warehouse:
		return answer(200, cmp.Or(s.config, fmt.Sprintf(`{"overrides":{"prefix":%q}}`, s.prefix)))
	case !routed:
		path = r.URL.Path
	}
	body, _ := io.ReadAll(r.Body)
	route := r.Method + " " + path
	if s.quirk != nil {
		if handler := s.quirk(route, r, string(body)); handler != nil {
			return handler
		}
	}
	return s.plain(route, r, string(body))
}

// plain answers as the specification says.
func (s *standIn) plain(route string, r *http.Request, body string) http.HandlerFunc {
	if method, path, _ := strings.Cut(route, " "); s.ignoresCase {
		route = method + " " + strings.ToLower(strings.ReplaceAll(path, "%E2%80%8B", ""))
	}
	_, name, _ := strings.Cut(route, " namespaces/db/tables/")
	name = s.stored(name)
	switch route {
	case "GET namespaces":
		return answer(200, `{"namespaces":[["db"]]}`)
	case "GET namespaces/db":
		return answer(200, fmt.Sprintf(`{"namespace":["db"],"properties":{"location":%q}}`, s.namespaceLocation))
	case "GET namespaces/db/tables":
		var listed []string
		for _, name := range slices.Sorted(maps.Keys(s.tables)) {
			listed = append(listed, fmt.Sprintf(`{"namespace":["db"],"name":%q}`, name))
		}
		return answer(200, `{"identifiers":[`+strings.Join(listed, ",")+`]}`)
	case "POST namespaces/db/tables", "POST namespaces/db/register":
		name = gjson.Get(body, "name").Str
		s.tables[name] = cmp.Or(gjson.Get(body, "location").Str, cmp.Or(s.managedRoot, "s3://b/db/")+name)
	}
	place := s.tables[name]
	switch {
	case place == "" && name == "":
		return refuse(404, "NoSuchNamespaceException", "")
	case place == "":
		return refuse(404, "NoSuchTableException", "")
	case r.Method == http.MethodDelete:
		delete(s.tables, name)
		return answer(204, "")
	}
	extras := ""
	if s.extras != nil {
		extras = s.extras(r)
	}
	return answer(200, fmt.Sprintf(`{"metadata-location":"%[1]s/metadata/1.metadata.json","metadata":{"format-version":2,
		"table-uuid":"9c12d441-03fe-4693-9a96-%012[2]x","location":%[1]q}%[3]s}`, place, len(name), strings.TrimSuffix(","+extras, ",")))
}

// stored returns the spelling under which a table is kept.
func (s *standIn) stored(name string) string {
	for own := range s.tables {
		if s.ignoresCase && strings.EqualFold(own, name) {
			return own
		}
	}
	return name
}

// connect returns an engine's settings for the catalog.
func (s *standIn) connect(t *testing.T, engine string) *engines.Settings {
	var target engines.Target
	require.NoError(t, json.Unmarshal([]byte(s.As("reader").Get("/api/icebroker/v1/catalogs/c/engines").Want(200).Body), &target.Catalog))
	settings, err := engines.For(engine, target)
	require.NoError(t, err)
	return settings
}

// change alters the vendor between requests.
func (s *standIn) change(alter func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	alter()
}

// sent counts the requests whose line starts with a method and contains a text.
func (s *standIn) sent(method, text string) (count int) {
	for _, line := range s.upstream.lines() {
		if strings.HasPrefix(line, method) && strings.Contains(line, text) {
			count++
		}
	}
	return count
}

// check wants these statuses of a check's steps for relay, and returns the reader's step.
func (s *standIn) check(t *testing.T, writer, reader string) string {
	report := s.Root.Post("/api/icebroker/v1/catalogs/c/check", nil).Want(200)
	assert.Equal(t, writer, report.Get(`steps.#(name=="relay to a writer").status`).Str, report.Body)
	assert.Equal(t, reader, report.Get(`steps.#(name=="relay to a reader").status`).Str, report.Body)
	return report.Get(`steps.#(name=="relay to a reader")`).Raw
}

func asking(c *bt.Client, mechanisms string) *bt.Client {
	return c.With("X-Iceberg-Access-Delegation", mechanisms)
}

func vending(c *bt.Client) *bt.Client { return asking(c, "vended-credentials") }

func delegates(r *http.Request) bool { return r.Header.Get("X-Iceberg-Access-Delegation") != "" }
