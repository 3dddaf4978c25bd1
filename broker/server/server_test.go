package server_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	bt "icebroker/broker/brokertest"
	"icebroker/broker/server"
	"icebroker/conf"
	"icebroker/internal/testenv"
)

// running is server.Run on a file.
type running struct {
	t         *testing.T
	dir, addr string
	anonymous *bt.Client
	stop      func()
}

func (r *running) write(config string) {
	text := "server:\n  listen: " + r.addr + "\n  data-dir: " + r.dir + "/data\n" + strings.ReplaceAll(config, "$DIR", r.dir)
	require.NoError(r.t, os.WriteFile(r.dir+"/icebroker.yaml", []byte(text), 0o600))
}

func run(t *testing.T, dir, config string) *running {
	r := &running{t: t, dir: dir, addr: testenv.Loopback(testenv.FreePort(t))}
	r.anonymous = &bt.Client{T: t, URL: "http://" + r.addr, Header: http.Header{}}
	r.write(config)
	ctx, cancel := context.WithCancel(context.Background())
	greeted, greeting := io.Pipe()
	done := make(chan error, 1)
	go func() {
		load := func() (*conf.File, error) { return conf.Load(dir + "/icebroker.yaml") }
		err := server.Run(ctx, server.Options{Load: load, Stdout: greeting, Stderr: io.Discard})
		greeting.CloseWithError(err)
		done <- err
	}()
	text := make([]byte, 4096)
	n, err := greeted.Read(text)
	require.NoError(t, err)
	require.Contains(t, string(text[:n]), r.addr+"/api/catalog")
	r.stop = sync.OnceFunc(func() { cancel(); require.NoError(t, <-done) })
	t.Cleanup(r.stop)
	return r
}

func (r *running) root() *bt.Client {
	secret, err := os.ReadFile(filepath.Join(r.dir, "data", conf.RootSecretFile))
	require.NoError(r.t, err)
	return r.anonymous.SignIn("root", strings.TrimSpace(string(secret)))
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 10*time.Millisecond)
}

const lake = `catalogs: {lake: {storage: {warehouse: "file://$DIR/lake"}, roles: {r: {members: [team], grants: [{privileges: [TABLE_READ_DATA]}]}}}}` + "\n"

func TestGeneratedSecretsArePrivateAndKept(t *testing.T) {
	first := run(t, t.TempDir(), lake)
	first.root().CreateNamespace("lake", "db")
	first.stop()
	for _, name := range []string{conf.RootSecretFile, "secret-key"} {
		info, err := os.Stat(filepath.Join(first.dir, "data", name))
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode().Perm())
	}
	run(t, first.dir, lake).root().Get("lake/namespaces/db").Want(200)
}

func TestChangesToTheFileAndItsSecretsAreApplied(t *testing.T) {
	dir := t.TempDir()
	secret := testenv.WriteFile(t, dir, "secret", "the-first-secret\n")
	principals := `principals: {etl: {secret: "${file:` + secret + `}", roles: [team]}}` + "\n"
	r := run(t, dir, lake+principals)
	etl := r.anonymous.SignIn("etl", "the-first-secret")

	r.write(lake + "principles: {}\n")
	require.Never(t, func() bool { return etl.Get("lake/namespaces").Status != 200 }, 1500*time.Millisecond, 100*time.Millisecond)
	r.write(lake + strings.Replace(principals, "[team]", "[]", 1))
	eventually(t, func() bool { return etl.Get("lake/namespaces").Status == 403 })

	testenv.WriteFile(t, dir, "secret", "the-second-secret\n")
	eventually(t, func() bool { return etl.Get("lake/namespaces").Status == 401 })
	r.anonymous.SignIn("etl", "the-second-secret")
}

func TestTheCertificateIsReloaded(t *testing.T) {
	dir, trusted := t.TempDir(), x509.NewCertPool()
	issue := func(serial int64) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Unix(4e9+serial, 0), IPAddresses: []net.IP{{127, 0, 0, 1}}}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		require.NoError(t, err)
		keyDER, err := x509.MarshalPKCS8PrivateKey(key)
		require.NoError(t, err)
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		trusted.AppendCertsFromPEM(certificate)
		testenv.WriteFile(t, dir, "cert.pem", string(certificate))
		testenv.WriteFile(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	}
	issue(1)
	setting, metric := scraper(t)
	r := run(t, dir, setting+"  tls: {certificate: $DIR/cert.pem, key: $DIR/key.pem}\n"+lake)
	served := func() int64 {
		connection, err := tls.Dial("tcp", r.addr, &tls.Config{RootCAs: trusted})
		require.NoError(t, err)
		defer func() { _ = connection.Close() }()
		return connection.ConnectionState().PeerCertificates[0].SerialNumber.Int64()
	}
	require.EqualValues(t, 1, served())
	testenv.WriteFile(t, dir, "key.pem", "half written")
	require.EqualValues(t, 1, served())
	require.EqualValues(t, 4e9+1, metric("icebroker_certificate_expiry_timestamp_seconds"))
	issue(2)
	require.EqualValues(t, 4e9+2, metric("icebroker_certificate_expiry_timestamp_seconds"))
	require.EqualValues(t, 2, served())
}

// federated runs a broker in front of another, whose requests pass through before.
func federated(t *testing.T, settings string, before func(*http.Request)) *running {
	upstream := bt.Start(t, lake)
	upstream.Root.CreateNamespace("lake", "db")
	upstream.Root.Post("lake/namespaces/db/tables", bt.Table("t")).Want(200)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(r)
		upstream.Server().ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return run(t, t.TempDir(), settings+fmt.Sprintf(`catalogs:
  remote: {connection: {type: rest, uri: "%s/api/catalog", remote-catalog: lake, auth: {type: oauth2, client-id: root, client-secret: %s}}}
  down: {connection: {type: rest, uri: "http://%s"}}
`, front.URL, bt.Secret, testenv.Loopback(testenv.FreePort(t))))
}

const table = "remote/namespaces/db/tables/t"

func TestStoppingFailsReadinessAndFinishesCommits(t *testing.T) {
	arrived, proceed := make(chan struct{}), make(chan struct{})
	r := federated(t, "  shutdown-delay: 2s\n", func(request *http.Request) {
		if request.Method == "POST" && strings.HasSuffix(request.URL.Path, "/t") {
			close(arrived)
			<-proceed
		}
	})
	root := r.root()
	root.Get("down/namespaces").Want(503)
	r.anonymous.Get("/readyz").Want(200)

	committed := make(chan *bt.Reply)
	go func() { committed <- root.Post(table, bt.Append("main", 0, 1, 1)) }()
	<-arrived
	go r.stop()
	eventually(t, func() bool { return r.anonymous.Get("/readyz").Status == 503 })
	draining, err := http.Get(r.anonymous.URL + "/healthz")
	require.NoError(t, err)
	require.NoError(t, draining.Body.Close())
	require.True(t, draining.Close, "clients are told to connect again")
	eventually(t, func() bool {
		connection, err := net.Dial("tcp", r.addr)
		return err != nil || connection.Close() != nil
	})
	close(proceed)
	(<-committed).Want(200)
}

func TestMetricsTracesAndAudit(t *testing.T) {
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	var exported, continued sync.Map
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		exported.Store(r.URL.Path+fmt.Sprint(strings.Contains(fmt.Sprintf("%x", body), traceID)), true)
	}))
	defer collector.Close()
	metrics := testenv.Loopback(testenv.FreePort(t))
	r := federated(t, "  metrics-listen: "+metrics+"\n  otlp-endpoint: "+collector.URL+"\n", func(request *http.Request) {
		continued.Store(request.URL.Path+fmt.Sprint(strings.Contains(request.Header.Get("Traceparent"), traceID)), true)
	})
	root := r.root()
	root.With("Traceparent", "00-"+traceID+"-b7ad6b7169203331-01").With("X-Request-Id", "mine").Get(table).Want(200)
	failed := root.Get("down/namespaces").Want(503)
	denied := r.anonymous.With("Polaris-Realm", "made-up").Get(table).Want(401)
	root.Get("made-up/namespaces").Want(404)

	r.anonymous.Get("/metrics").Want(404)
	scraped := (&bt.Client{T: t, URL: "http://" + metrics, Header: http.Header{}}).Get("/metrics").Want(200,
		`icebroker_request_seconds_count{catalog="remote",operation="LOAD_TABLE",outcome="allowed",realm="POLARIS"} 1`,
		`icebroker_upstream_seconds_count{catalog="down"`, "icebroker_cache_hits_total", "icebroker_store_queries_total")
	require.NotContains(t, scraped.Body, "made-up")
	r.stop()

	_, found := continued.Load("/api/catalog/v1/lake/namespaces/db/tables/ttrue")
	require.True(t, found, "the trace continues upstream")
	_, found = exported.Load("/v1/tracestrue")
	require.True(t, found, "the trace is exported")

	log, err := os.ReadFile(r.dir + "/data/audit.log")
	require.NoError(t, err)
	line := func(id string) string {
		return gjson.GetBytes(log, `..#(request-id=="`+id+`").[principal,operation,object,backend,outcome]`).Raw
	}
	require.JSONEq(t, `["root","LOAD_TABLE","remote.db.t","rest","allowed"]`, line("mine"))
	require.JSONEq(t, `["root","LIST_NAMESPACES","down","rest","failed"]`, line(failed.Header.Get("X-Request-Id")))
	require.Contains(t, failed.Body, failed.Header.Get("X-Request-Id"))
	require.JSONEq(t, `["AUTHENTICATE","denied"]`, line(denied.Header.Get("X-Request-Id")))
}
