package accesstest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/conf"
	"icebroker/internal/settings"
)

// Every planted secret holds the marker. It is also valid base64, as an Azure account key must be.
const marker = "PlantedSecret000"

// The catalogs whose names start with idle are only configured and shown: using them would call a real cloud.
const planted = `  secret-key: MARKER-key
  previous-secret-keys: [MARKER-old]
  redis: "redis://:MARKER@CLOSED"
principals:
  etl: {secret: MARKER-etl, previous-secret: MARKER-former}
oidc:
  corp: {issuer: "ECHO", audience: icebroker, client-id: console, client-secret: MARKER}
events:
  hook: {type: webhook, url: "ECHO", secret: MARKER-hook}
  bus: {type: kafka, brokers: ["CLOSED"], topic: changes, sasl: {mechanism: scram-sha-256, user: broker, password: MARKER}, timeout: 2s}
catalogs:
  oauth:
    connection:
      type: rest
      uri: ECHO
      auth: {type: oauth2, client-id: id, client-secret: MARKER}
      reader-auth: {type: bearer, token: MARKER}
      timeout: 2s
  bearer:
    connection: {type: rest, uri: "ECHO", auth: {type: bearer, token: MARKER-token}, headers: {X-Api-Key: MARKER-header}, timeout: 2s}
  proxied:
    connection:
      type: rest
      uri: ECHO
      auth: {type: sigv4, signing-region: us-east-1, access-key-id: id, secret-access-key: MARKER}
      proxy: {uri: "ECHO", user: broker, password: MARKER}
      tls: TLS
      timeout: 2s
  hive:
    connection: {type: hive, uri: "thrift://CLOSED", auth: {type: plain, user: broker, password: MARKER}, timeout: 2s}
    storage: &s3 {warehouse: "s3://b/w", endpoint: "ECHO", access-key-id: id, secret-access-key: MARKER, vending: {provider: sts}}
  native:
    storage: *s3
    properties: {table-default.s3.secret-access-key: MARKER}
  idle-google:
    connection: {type: rest, uri: "ECHO", auth: {type: google, service-account-key: '{"type":"service_account","private_key":"MARKER","token_uri":"ECHO"}'}}
    storage: {warehouse: "gs://b/w", endpoint: "ECHO", service-account-key: '{"type":"service_account","private_key":"MARKER","token_uri":"ECHO"}'}
  idle-clouds:
    storage: {warehouse: "abfss://c@a.dfs.core.windows.net/w", endpoint: "ECHO", account-key: MARKER}
    more-storage:
      - {warehouse: "abfss://c@b.dfs.core.windows.net/w", endpoint: "ECHO", authority-host: "ECHO", tenant-id: t, client-id: id, client-secret: MARKER}
      - {warehouse: "s3://r2/w", endpoint: "ECHO", access-key-id: id, secret-access-key: MARKER, vending: {provider: r2, endpoint: "ECHO", account-id: a, api-token: MARKER}}
realms:
  tenant:
    root-secret: MARKER-tenant
    opa: {url: "ECHO/v1/data/icebroker/allowed", token: MARKER}
    catalogs: {lake: {storage: {warehouse: "file://$DIR/tenant"}}}
`

// clientCertificate returns TLS settings, and a line of their private key.
func clientCertificate(t *testing.T) (config, keyLine string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return fmt.Sprintf("{certificate: %q, key: %q}", certificatePEM, keyPEM), strings.Split(keyPEM, "\n")[1]
}

// echo is the worst service for secrets: it refuses every request, quoting it in each field that errors are read from.
func echo(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/v1/config") {
			_, _ = io.WriteString(w, `{"defaults":{},"overrides":{}}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		quoted := fmt.Sprint(r.Header, string(body), user, password)
		var answer any = map[string]any{"error": map[string]any{"code": 400, "type": "BadRequestException", "message": quoted}}
		if strings.Contains(r.URL.Path, "token") {
			answer = map[string]any{"error": "invalid_client", "error_description": quoted}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPlantedSecretsTurnUpNowhere(t *testing.T) {
	logs, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewJSONHandler(logs, &slog.HandlerOptions{Level: slog.LevelDebug})))

	tls, keyLine := clientCertificate(t)
	closed, _ := tripwire(t)
	b := brokertest.Start(t, strings.NewReplacer("MARKER", marker, "ECHO", echo(t), "CLOSED", closed, "TLS", tls).Replace(planted))
	file, err := conf.Load(filepath.Join(b.Dir, "icebroker.yaml"))
	require.NoError(t, err)
	assert.Equal(t, []string{"Server.Store"}, unsetSecrets(file), "plant each new kind of secret above")

	generated := b.Root.Post("/api/management/v1/principals", `{"principal":{"name":"made"}}`).Want(201).Get("credentials.clientSecret").Str
	token := strings.TrimPrefix(b.Root.Header.Get("Authorization"), "Bearer ")
	secrets := []string{marker, keyLine, generated, token, brokertest.Secret, base64.StdEncoding.EncodeToString([]byte("broker:" + marker))}
	check := func(where string, content []byte) {
		for _, secret := range secrets {
			if at := bytes.Index(content, []byte(secret)); at >= 0 {
				t.Errorf("%s holds a secret: %q", where, content[max(0, at-300):at+len(secret)])
			}
		}
	}
	try := func(client *brokertest.Client, method, path string, body any) {
		reply := client.Do(method, path, body)
		check(method+" "+path, fmt.Append(nil, reply.Header, reply.Body))
	}

	b.Root.CreateNamespace("native", "db")
	root := b.Root.With("X-Iceberg-Access-Delegation", "vended-credentials")
	for _, route := range b.Server().Routes() {
		for catalog := range file.Catalogs {
			// Reads show each catalog; a create is what makes the broker use its storage.
			read, create := route.Method == http.MethodGet, strings.HasSuffix(route.Path, "/tables")
			administers := !strings.HasPrefix(route.Path, "/api/catalog")
			if administers && read || !strings.HasPrefix(catalog, "idle") && (read || create) {
				try(root, route.Method, pathIn(catalog, route.Path), anyBody)
			}
		}
	}
	try(b.Anonymous().With("Polaris-Realm", "tenant").SignIn("root", marker+"-tenant"), http.MethodGet, "lake/namespaces", nil)
	form := b.Anonymous().With("Content-Type", "application/x-www-form-urlencoded")
	try(form, http.MethodPost, "oauth/tokens", "grant_type=client_credentials&client_id=etl&client_secret="+marker+"-wrong")
	try(form, http.MethodPost, "oauth/tokens", "grant_type=client_credentials&client_secret=etl:"+marker)
	for _, mistaken := range []string{
		`"connection":{"type":"rest","uri":"https://user:MARKER@upstream.test"}`,
		`"connection":{"type":"hive","uri":"thrift://user:MARKER@upstream.test"}`,
		`"connection":{"type":"rest","uri":"https://upstream.test","auth":{"type":"bearer","token":["MARKER"]}}`,
		`"connection":{"type":"rest","uri":"https://upstream.test","tls":{"key":"MARKER"}}`,
		`"storage":{"warehouse":"s3://id:MARKER@bucket/w"}`,
		`"storage":{"warehouse":"s3://bucket/w","secret-access-key":MARKER}`,
	} {
		try(root, http.MethodPost, "/api/icebroker/v1/catalogs", `{"name":"x",`+strings.ReplaceAll(mistaken, "MARKER", marker)+`}`)
	}
	metrics, err := b.Server().Metrics.Gather()
	require.NoError(t, err)
	check("the metrics", fmt.Append(nil, metrics))

	b.Restart()
	stored, err := filepath.Glob(filepath.Join(b.Dir, "data", "*"))
	require.NoError(t, err)
	require.Greater(t, len(stored), 1, "the database and the audit log")
	for _, path := range append(stored, logs.Name()) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		check(path, content)
	}
}

// unsetSecrets lists, as Type.Field, the secret settings that have no value anywhere in a file.
func unsetSecrets(file *conf.File) (unset []string) {
	set, described := map[string]bool{}, map[reflect.Type]bool{}
	var visit func(value reflect.Value, field string)
	visit = func(value reflect.Value, field string) {
		switch kind := value.Kind(); {
		case value.Type() == reflect.TypeFor[settings.Secret]():
			set[field] = set[field] || !value.IsZero()
		case kind == reflect.Struct:
			described[value.Type()] = true
			for member, inner := range value.Fields() {
				visit(inner, value.Type().Name()+"."+member.Name)
			}
		case kind == reflect.Pointer && !value.IsNil():
			visit(value.Elem(), field)
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
			if !described[value.Type().Elem()] {
				visit(reflect.Zero(value.Type().Elem()), field)
			}
			if kind != reflect.Pointer {
				for _, element := range value.Seq2() {
					visit(element, field)
				}
			}
		}
	}
	visit(reflect.ValueOf(file), "")
	for field, isSet := range set {
		if !isSet {
			unset = append(unset, field)
		}
	}
	return unset
}
