package policy

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

func settingsWithSecrets() *model.CatalogSettings {
	return &model.CatalogSettings{
		Connection: &settings.Connection{
			Type: "rest", URI: "https://upstream.test",
			Auth:        &settings.Auth{Type: "oauth2", RESTAuth: settings.RESTAuth{ClientID: "id", ClientSecret: "planted-1"}},
			RESTOptions: settings.RESTOptions{Headers: map[string]settings.Secret{"X-Key": "planted-2"}},
		},
		Storage: &settings.Storage{Warehouse: "s3://a/lake", AccessKeyID: "id", SecretAccessKey: "planted-3", Vending: &settings.Vending{Provider: "sts", RoleARN: "arn"}},
		MoreStorage: []settings.Storage{
			{Warehouse: "s3://b/lake", AccessKeyID: "id", SecretAccessKey: "planted-4"},
			{Warehouse: "abfss://c@account.dfs.core.windows.net/lake", TenantID: "t", ClientID: "id", ClientSecret: "planted-5"},
		},
	}
}

func TestMaskedSettingsComeBackWhole(t *testing.T) {
	stored := settingsWithSecrets()
	masked := settings.MaskSecrets(stored)
	assert.NotContains(t, string(settings.Encode(masked)), "planted")
	require.True(t, reflect.DeepEqual(settingsWithSecrets(), stored))

	for _, catalog := range []*model.CatalogSettings{stored, masked} {
		catalog.MoreStorage[0], catalog.MoreStorage[1] = catalog.MoreStorage[1], catalog.MoreStorage[0]
		catalog.Connection.ReadOnly, catalog.Storage.AllowedLocations = true, []string{"s3://a/more"}
	}
	kept, problems := AdmitSettings("tenant", nil, settingsWithSecrets(), masked)
	assert.Empty(t, problems)
	assert.JSONEq(t, string(settings.Encode(stored)), string(settings.Encode(kept)))
}

func TestANewEndpointNeedsItsSecretAgain(t *testing.T) {
	const elsewhere = "https://elsewhere.test"
	for name, move := range map[string]func(*model.CatalogSettings){
		"uri":       func(s *model.CatalogSettings) { s.Connection.URI = elsewhere },
		"token uri": func(s *model.CatalogSettings) { s.Connection.Auth.TokenURI = elsewhere },
		"proxy":     func(s *model.CatalogSettings) { s.Connection.Proxy = &settings.Proxy{URI: elsewhere} },
		"tls":       func(s *model.CatalogSettings) { s.Connection.TLS = &settings.TLS{ServerName: "elsewhere.test"} },
		"endpoint":  func(s *model.CatalogSettings) { s.Storage.InternalEndpoint = elsewhere },
		"sts":       func(s *model.CatalogSettings) { s.Storage.Vending.Endpoint = elsewhere },
		"authority": func(s *model.CatalogSettings) { s.MoreStorage[1].AuthorityHost = elsewhere },
		"azure": func(s *model.CatalogSettings) {
			s.MoreStorage[1].AllowedLocations = []string{"abfss://c@a.elsewhere.test/x"}
		},
	} {
		next := settings.MaskSecrets(settingsWithSecrets())
		move(next)
		_, problems := AdmitSettings("", nil, settingsWithSecrets(), next)
		assert.Contains(t, fmt.Sprint(problems), "give the secret again", name)
	}

	realm := &model.RealmSettings{OPA: &model.OPA{URL: "https://opa.test", Token: "planted"}, OIDC: map[string]model.OIDCProvider{"corp": {ClientSecret: "planted"}}}
	masked := settings.MaskSecrets(realm)
	masked.OPA.URL = elsewhere
	kept, problems := masked.WithStoredSecrets(realm)
	require.Len(t, problems, 1)
	assert.Equal(t, []string{"opa", "token"}, problems[0].Path)
	assert.Equal(t, "planted", string(kept.OIDC["corp"].ClientSecret))
}

func TestTheAPIGetsOnlyWhatTheServerLends(t *testing.T) {
	for _, c := range []struct{ realm, warehouse, want string }{
		{"POLARIS", "file:///srv/lake/a", "[]"},
		{"POLARIS", "/srv/lake", "[]"},
		{"POLARIS", "s3://bucket/a", "[]"},
		{"POLARIS", "file:///srv/lakehouse", "file-roots"},
		{"POLARIS", "/etc", "file-roots"},
		{"POLARIS", "file:///srv/lake/../../etc", "warehouse"},
		{"tenant", "file:///srv/lake/a", "server's identity"},
		{"tenant", "s3://bucket/a", "server's identity"},
	} {
		_, problems := AdmitSettings(c.realm, []string{"/srv/lake"}, nil, &model.CatalogSettings{Storage: &settings.Storage{Warehouse: c.warehouse}})
		assert.Contains(t, fmt.Sprint(problems), c.want, c)
	}
}
