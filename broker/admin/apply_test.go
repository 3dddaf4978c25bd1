package admin_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/conf"
	"icebroker/internal/settings"
)

const configAPI = "/api/icebroker/v1/"

func ownFile(rootSecret settings.Secret) *conf.File {
	file := &conf.File{Server: conf.Server{RootSecret: rootSecret}}
	file.Owner = conf.DefaultOwner
	return file
}

func TestAFileWithOneBadRealmChangesNone(t *testing.T) {
	b := brokertest.Start(t, "principals: {etl: {secret: $SECRET}}")
	file := ownFile(brokertest.Secret)
	bad := conf.Realm{RealmSettings: file.RealmSettings, Catalogs: map[string]conf.Catalog{"missing": {}}}
	file.Realms = map[string]conf.OtherRealm{"tenant": {Realm: bad}}
	require.ErrorContains(t, b.Server().Apply(t.Context(), file), "realm tenant: catalog missing does not exist")
	b.As("etl")
}

func TestPropertiesThatLookSecretStayOutOfPlansAndExports(t *testing.T) {
	b := brokertest.Start(t, `catalogs: {lake: {storage: {warehouse: "file://$DIR/lake"}, properties: {s3.secret-access-key: hunter2}}}`)
	exported := b.Root.Get(configAPI + "export").Want(http.StatusOK).Body
	assert.NotContains(t, exported, "hunter2")
	b.Root.Post(configAPI+"plan", `{"declared": `+exported+`}`).Want(http.StatusOK, `"changes":[]`)

	plan := b.Root.Post(configAPI+"plan", `{"declared": {"owner": "default", "catalogs": {"lake": {"storage": {"warehouse": "file://`+b.Dir+`/lake"}}}}}`)
	assert.NotContains(t, plan.Want(http.StatusOK, "properties.s3.secret-access-key").Body, "hunter2")
}

func TestATokenRouteNamesItsRealmInThePath(t *testing.T) {
	b := brokertest.Start(t, "realms: {tenant: {root-secret: theirs}}")
	form := b.Anonymous().With("Content-Type", "application/x-www-form-urlencoded")
	const grant = "grant_type=client_credentials&client_id=root&client_secret="
	form.Post(configAPI+"realms/tenant/tokens", grant+"theirs").Want(http.StatusOK, "access_token")
	form.Post(configAPI+"realms/tenant/tokens", grant+brokertest.Secret).Want(http.StatusUnauthorized)
}

func TestApplyChecksWhatAClientSends(t *testing.T) {
	b := brokertest.Start(t, "realms: {tenant: {root-secret: $SECRET}}")
	for body, want := range map[string]string{
		`{"declared": {}}`:                         "owner",
		`{"declared": {"owner": "(root secret)"}}`: "owner",
		`{"declared": {"owner": "a", "principals": {"root": {"secret": "mine"}}}}`:       "root is built in",
		`{"declared": {"owner": "a", "newer": true}}`:                                    "not a known member",
		`{"declared": {"owner": "a", "opa": {"url": "nonsense"}}}`:                       "opa.url",
		`{"declared": {"owner": "a", "catalogs": {"c": {"connection": {"type": "x"}}}}}`: "not a connection type",
	} {
		b.Root.Post(configAPI+"apply", body).Want(http.StatusBadRequest, want)
	}
	tenant := b.Anonymous().With("Polaris-Realm", "tenant").SignIn("root", brokertest.Secret)
	tenant.Post(configAPI+"apply", `{"declared": {"owner": "a", "catalogs": {"c": {"storage": {"warehouse": "s3://bucket"}}}}}`).
		Want(http.StatusBadRequest, "only the server's own file may use the server's identity")
}
