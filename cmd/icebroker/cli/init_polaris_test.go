package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/conf"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// polarisAnswers follow Polaris's specification, and hold what icebroker's own management API would never say.
var polarisAnswers = map[string]string{
	"/catalogs": `{"catalogs":[
		{"type":"INTERNAL","name":"prod","entityVersion":1,
		 "properties":{"default-base-location":"s3://b/prod","table-default.owner":"${x}","polaris.config.allow.unstructured.table.location":"true",
		               "s3.access-key-id":"id","s3.secret-access-key":"storage-secret","client.secret":"other-secret"},
		 "storageConfigInfo":{"storageType":"S3","roleArn":"arn:aws:iam::111122223333:role/prod","allowedLocations":["s3://b/prod","s3://b/more"]}},
		{"type":"EXTERNAL","name":"prod_native","properties":{"default-base-location":"gs://b/x","polaris.config.drop-with-purge.enabled":"true",
		                                                      "polaris.config.enable.credential.vending":"false"},
		 "storageConfigInfo":{"storageType":"GCS"},"connectionConfigInfo":{"connectionType":"BIGQUERY"}},
		{"type":"EXTERNAL","name":"flat","properties":{"default-base-location":"abfss://c@a.dfs.core.windows.net/x"},
		 "storageConfigInfo":{"storageType":"AZURE","tenantId":"t"}},
		{"type":"INTERNAL","name":"anywhere","properties":{"default-base-location":"s3://b/y"},"storageConfigInfo":{"storageType":"S3","allowedLocations":["*"]}}]}`,
	"/principals":                                          `{"principals":[{"name":"root","clientId":"root"},{"name":"ann {a}","clientId":"3f2a"},{"name":"a:b","clientId":"77"}]}`,
	"/principal-roles":                                     `{"roles":[{"name":"service_admin"},{"name":"analysts"},{"name":"staff","federated":true}]}`,
	"/principals/root/principal-roles":                     `{"roles":[{"name":"service_admin"}]}`,
	"/principals/ann {a}/principal-roles":                  `{"roles":[{"name":"analysts"},{"name":"service_admin"}]}`,
	"/principals/a:b/principal-roles":                      `{"roles":[{"name":"analysts"}]}`,
	"/catalogs/prod/catalog-roles":                         `{"roles":[{"name":"readers"}]}`,
	"/catalogs/flat/catalog-roles":                         `{"roles":[]}`,
	"/catalogs/prod_native/catalog-roles":                  `{"roles":[]}`,
	"/catalogs/prod/catalog-roles/readers/principal-roles": `{"roles":[{"name":"analysts"},{"name":"staff"}]}`,
	"/catalogs/prod/catalog-roles/readers/grants": `{"grants":[
		{"type":"table","namespace":["a.b","c"],"tableName":"t","privilege":"TABLE_READ_DATA"},
		{"type":"view","namespace":["d"],"viewName":"v","privilege":"VIEW_READ_PROPERTIES"},
		{"type":"table","namespace":["d"],"tableName":"*","privilege":"TABLE_READ_DATA"},
		{"type":"model","namespace":["d"],"modelName":"m","privilege":"TABLE_READ_DATA"},
		{"type":"catalog","privilege":"NEWER_PRIVILEGE"}]}`,
}

func initFromPolaris(t *testing.T, secret, forbidden string) (file, printed string, code int) {
	polaris := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		path := strings.TrimPrefix(r.URL.Path, "/api/management/v1")
		status, answer := http.StatusOK, polarisAnswers[path]
		switch signsIn := r.Method == http.MethodPost; {
		case r.Header.Get("Polaris-Realm") != "east":
			status = http.StatusNotFound
		case signsIn && r.FormValue("client_secret") == "right" && r.FormValue("scope") == allRoles:
			answer = `{"access_token":"token","token_type":"bearer","expires_in":3600}`
		case signsIn || r.Header.Get("Authorization") != "Bearer token":
			status, answer = http.StatusUnauthorized, `{"error":"unauthorized_client"}`
		case path == forbidden:
			status, answer = http.StatusForbidden, `{"error":{"message":"not authorized","type":"ForbiddenException","code":403}}`
		}
		w.WriteHeader(status)
		_, _ = w.Write([]byte(answer))
	}))
	defer polaris.Close()
	t.Setenv(upstreamSecretVariable, secret)
	t.Setenv(s3KeyVariable, "")
	file = filepath.Join(t.TempDir(), "icebroker.yaml")
	var out strings.Builder
	code = Run([]string{"init", "--polaris", polaris.URL + "/api/catalog/", "--polaris-realm", "east", "--upstream-client-id", "root", "-o", file}, &out, &out)
	return file, out.String(), code
}

func TestInitFromPolaris(t *testing.T) {
	path, printed, code := initFromPolaris(t, "right", "")
	require.Zero(t, code, printed)
	for _, leftOut := range []string{"catalog anywhere", "NEWER_PRIVILEGE", `"model"`, "prod.d.*", `"a:b"`, "unstructured", "client.secret", "members of staff", "credentials of catalog flat"} {
		require.Contains(t, printed, leftOut)
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotRegexp(t, "storage-secret|other-secret|right", string(text)+printed)

	file, err := conf.Load(path)
	require.NoError(t, err)
	require.Len(t, file.Principals, 1)
	require.Equal(t, []string{"analysts", "service_admin"}, file.Principals["ann {a}"].Roles)
	require.Len(t, file.Principals["ann {a}"].Secret, 26)

	require.Len(t, file.Catalogs, 4)
	front, twin, external := file.Catalogs["prod"], file.Catalogs["prod_native_"], file.Catalogs["prod_native"]
	require.Equal(t, conf.Role{Members: []string{"analysts", "staff"}, Grants: []conf.Grant{
		{Namespace: model.Namespace{"a.b", "c"}, Table: "t", Privileges: []model.Privilege{"TABLE_READ_DATA"}},
		{Namespace: model.Namespace{"d"}, View: "v", Privileges: []model.Privilege{"VIEW_READ_PROPERTIES"}},
	}}, front.Roles["readers"])
	require.Equal(t, map[string]string{"table-default.owner": "${x}", model.PurgeProperty: "false"}, front.Properties)
	require.Equal(t, "true", external.Properties[model.PurgeProperty])
	require.Equal(t, settings.ProviderNone, external.Storage.Vending.Provider)
	require.Equal(t, settings.Secret("storage-secret"), front.Storage.SecretAccessKey)
	require.Equal(t, "arn:aws:iam::111122223333:role/prod", front.Storage.Vending.RoleARN)
	require.Equal(t, []string{"s3://b/prod", "s3://b/more"}, front.Storage.Locations())
	require.Equal(t, settings.Secret("east"), front.Connection.Headers["Polaris-Realm"])
	require.Equal(t, "prod_native", external.Connection.RemoteCatalog)
	front.Connection = nil
	require.Equal(t, front, twin)
}

func TestInitWritesNothingUnlessItReadsAllOfPolaris(t *testing.T) {
	for want, given := range map[string][2]string{
		"signing in to Polaris as root: unauthorized_client": {"wrong", ""},
		"catalog_admin": {"right", "/catalogs/prod/catalog-roles/readers/grants"},
	} {
		path, printed, code := initFromPolaris(t, given[0], given[1])
		require.Equal(t, 1, code)
		require.Contains(t, printed, want)
		written, err := os.ReadDir(filepath.Dir(path))
		require.NoError(t, err)
		require.Empty(t, written)
	}
}
