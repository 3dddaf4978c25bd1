package vending

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

var reader, writer = caller{"analyst", false}, caller{"etl", true}

const credentialsPath = "v1/lake/namespaces/db/tables/orders/credentials"

func newVendor(t testing.TB, storages ...settings.Storage) *Vendor {
	t.Helper()
	for _, config := range storages {
		require.Empty(t, config.Check())
	}
	return New(&model.Catalog{Entity: model.Entity{Name: "lake"}, CatalogSettings: model.CatalogSettings{MoreStorage: storages}})
}

func forTable(locations ...string) Request {
	return Request{Locations: locations, CredentialsPath: credentialsPath, SignPath: "v1/sign", WantsCredentials: true}
}

func mustVend(t testing.TB, vendor *Vendor, who caller, locations ...string) *Grant {
	t.Helper()
	grant, err := vendor.vend(t.Context(), who, forTable(locations...))
	require.NoError(t, err)
	return grant
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func writeJSON(w http.ResponseWriter, answer map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

// fakeSTS holds a call to the limits that AWS documents for AssumeRole.
type fakeSTS struct {
	url string

	mu    sync.Mutex
	calls []url.Values
	// refusal is the error code to answer with, and message its text; lifetime overrides the one asked for.
	refusal, message string
	lifetime         time.Duration
}

func startSTS(t testing.TB) *fakeSTS {
	f := &fakeSTS{}
	f.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		assert.Regexp(t, `^AWS4-HMAC-SHA256 Credential=server-id/\d{8}/eu-west-1/sts/`, r.Header.Get("Authorization"))
		assert.Regexp(t, `^[\w+=,.@-]{2,64}$`, r.FormValue("RoleSessionName"))
		assert.Regexp(t, `^[\x20-\xff]+$`, r.FormValue("Policy"))
		assert.LessOrEqual(t, len(r.FormValue("Policy")), 2048)
		f.calls = append(f.calls, r.Form)
		if f.refusal != "" {
			http.Error(w, "<ErrorResponse><Error><Code>"+f.refusal+"</Code><Message>"+cmp.Or(f.message, "internal detail")+"</Message></Error></ErrorResponse>", 400)
			return
		}
		asked, _ := time.ParseDuration(r.FormValue("DurationSeconds") + "s")
		testenv.WriteAssumedRole(w, fmt.Sprintf("id-%d", len(f.calls)), "minted-secret", "token", cmp.Or(f.lifetime, asked))
	})
	return f
}

func (f *fakeSTS) set(refusal string, lifetime time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refusal, f.lifetime = refusal, lifetime
}

func (f *fakeSTS) seen() []url.Values {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls
}

// storage is on AWS, with the fake for its token service.
func (f *fakeSTS) storage(more ...string) settings.Storage {
	config := awsStorage("s3://b/wh", settings.ProviderSTS)
	config.AllowedLocations = more
	config.Vending.Endpoint, config.Vending.RoleARN = f.url, "arn:aws:iam::111122223333:role/lake"
	return config
}

func awsStorage(warehouse, provider string) settings.Storage {
	return settings.Storage{
		Warehouse: warehouse, Region: "eu-west-1", AccessKeyID: "server-id", SecretAccessKey: "server-secret",
		Vending: &settings.Vending{Provider: provider},
	}
}
