package rest_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/broker/brokertest"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

var sigV4Header = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

// signedBy checks a request by AWS's published steps, without the SDK. Each key's secret is its id and "-secret".
func signedBy(r *http.Request, keyID, service string) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	parts, date := sigV4Header.FindStringSubmatch(r.Header.Get("Authorization")), r.Header.Get("X-Amz-Date")
	if parts == nil || parts[1] != keyID || parts[2] != date[:8]+"/eu-west-1/"+service+"/aws4_request" {
		return false
	}
	encode := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	path := strings.ReplaceAll(encode(r.URL.EscapedPath()), "%2F", "/") // encoded a second time
	canonical := r.Method + "\n" + path + "\n" + strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20") + "\n"
	for name := range strings.SplitSeq(parts[3], ";") {
		canonical += name + ":" + map[bool]string{true: r.Host, false: r.Header.Get(name)}[name == "host"] + "\n"
	}
	payload := fmt.Sprintf("%x", sha256.Sum256(body))
	canonical += "\n" + parts[3] + "\n" + payload
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, parts[2], sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + keyID + "-secret")
	for _, text := range append(strings.Split(parts[2], "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == parts[4] && (service == "sts" || r.Header.Get("X-Amz-Content-Sha256") == payload)
}

const gluePrefix = "/v1/catalogs/123456789012:s3tablescatalog/lake/"

// glueUnknownOperation is what Glue sends, with status 200, for a route that it does not have.
const glueUnknownOperation = `{"Output":{"__type":"com.amazon.coral.service#UnknownOperationException"},"Version":"1.0"}`

// startGlue puts AWS Glue's restrictions in front of a native catalog, and returns a connection that assumes a role.
func startGlue(t *testing.T) (settings.Connection, *upstream) {
	behind := brokertest.Start(t, lakeConfig)
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL, _ = url.Parse(behind.URL + "/api/catalog/v1/lake/" + strings.TrimPrefix(r.In.RequestURI, gluePrefix))
		r.Out.Header.Set("Authorization", behind.Root.Header.Get("Authorization"))
	}}
	glue := startUpstream(t, "", func(w http.ResponseWriter, r *http.Request) {
		if !signedBy(r, "ROLE", "glue") || r.Header.Get("X-Amz-Security-Token") != "session" {
			answer(403, `{"message":"The request signature we calculated does not match"}`)(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		switch {
		case r.URL.Path == "/v1/config":
			fmt.Fprintf(w, `{"overrides":{"prefix":%q}}`, gluePrefix[len("/v1/"):])
		case strings.HasSuffix(r.URL.Path, "/transactions/commit"):
			answer(200, glueUnknownOperation)(w, r)
		case !strings.HasPrefix(r.RequestURI, gluePrefix):
			http.NotFound(w, r)
		case r.URL.Query().Has("parent") || strings.Contains(r.URL.Path, "\x1f"):
			refuse(400, "IllegalArgumentException", "Glue dataCatalog does not support multipart namespace.")(w, r)
		case strings.Contains(string(body), `"stage-create":true`):
			refuse(400, "InvalidInputException", "Stage create is not supported")(w, r)
		default:
			forward.ServeHTTP(w, r)
		}
	})
	sts := startUpstream(t, "", func(w http.ResponseWriter, r *http.Request) {
		assert.True(t, signedBy(r, "USER", "sts"))
		assert.Equal(t, "outside", r.FormValue("ExternalId"))
		testenv.WriteAssumedRole(w, "ROLE", "ROLE-secret", "session", time.Hour)
	})
	return settings.Connection{URI: glue.URL, RemoteCatalog: "123456789012:s3tablescatalog/lake", Auth: &settings.Auth{Type: settings.AuthSigV4, RESTAuth: settings.RESTAuth{
		SigningRegion: "eu-west-1", SigningName: "glue", AccessKeyID: "USER", SecretAccessKey: "USER-secret",
		RoleARN: "arn:aws:iam::123456789012:role/broker", ExternalID: "outside", STSEndpoint: sts.URL,
	}}}, sts
}

func TestConformanceOnAGlueShapedServer(t *testing.T) {
	connection, sts := startGlue(t)
	backendtest.Run(t, guarded(t, connection), backendtest.NestedNamespaces, backendtest.StagedCreate, backendtest.Rename,
		backendtest.Register, backendtest.Unregister, backendtest.Views, backendtest.Transactions)
	require.Len(t, sts.lines(), 1, "the role's credentials are reused")
}

func TestGlueRefusals(t *testing.T) {
	connection, _ := startGlue(t)
	backend := open(t, connection)
	_, err := backend.CreateNamespace(t.Context(), orders.Namespace, nil)
	require.NoError(t, err)
	_, err = backend.Create(t.Context(), table, orders, backends.CreateRequest{Body: []byte(brokertest.Table("orders")), Stage: true})
	require.True(t, fault.IsRefusal(err))
	require.ErrorContains(t, err, "Stage create is not supported")
	require.ErrorIs(t, backend.Exists(t.Context(), table, orders), fault.NoSuchTable)
	_, err = backend.Create(t.Context(), view, orders, backends.CreateRequest{Body: []byte(brokertest.View("orders"))})
	require.ErrorIs(t, err, fault.Unsupported)

	connection.Auth.RESTAuth = settings.RESTAuth{SigningRegion: "eu-west-1", SigningName: "glue", AccessKeyID: "ROLE", SecretAccessKey: "wrong"}
	require.ErrorIs(t, open(t, connection).Exists(t.Context(), table, orders), backends.ErrDenied)
}

func TestATransactionThatGlueDoesNotKnowIsRefused(t *testing.T) {
	connection, _ := startGlue(t)
	backend := open(t, connection)
	_, err := backend.CreateNamespace(t.Context(), orders.Namespace, nil)
	require.NoError(t, err)
	var changes []backends.TableChange
	for _, name := range []string{"a", "b"} {
		id := model.Ident{Namespace: orders.Namespace, Name: name}
		_, err = backend.Create(t.Context(), table, id, backends.CreateRequest{Body: []byte(brokertest.Table(name))})
		require.NoError(t, err)
		changes = append(changes, backends.TableChange{Ident: id, Commit: parseCommit(t, setProperty)})
	}
	require.ErrorIs(t, backend.CommitAll(t.Context(), changes), fault.Unsupported)
}
