package managementapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/broker/brokertest"
)

func polarisCatalog(name, base, storage, connection string) string {
	kind := `"INTERNAL"`
	if connection != "" {
		kind = `"EXTERNAL","connectionConfigInfo":` + connection
	}
	return fmt.Sprintf(`{"catalog":{"name":%q,"type":%s,"properties":{"default-base-location":%q},"storageConfigInfo":%s}}`, name, kind, base, storage)
}

func TestPolarisSettingsComeBackAsGiven(t *testing.T) {
	b := brokertest.Start(t, config)
	const s3 = `{"storageType":"S3","allowedLocations":["s3://b/w"],"roleArn":"arn:aws:iam::111122223333:role/r"}`
	for name, c := range map[string]struct{ base, storage, connection, provider string }{
		"aws": {"s3://b/w", `{"storageType":"S3","allowedLocations":["s3://b/w","s3://c/"],"roleArn":"arn:aws:iam::111122223333:role/r","externalId":"x",
			"userArn":"u","region":"eu-west-1","storageName":"main","kmsUnavailable":true,"currentKmsKey":"arn:aws:kms:eu-west-1:111122223333:key/k"}`, "", "sts"},
		"minio": {"s3://b/w", `{"storageType":"S3","allowedLocations":["s3://b/w"],"endpoint":"http://127.0.0.1:1","endpointInternal":"http://127.0.0.1:2",
			"stsEndpoint":"http://127.0.0.1:3","pathStyleAccess":true}`, "", "sts"},
		"no-sts":  {"s3://b/w", `{"storageType":"S3","allowedLocations":["s3://b/w"],"stsUnavailable":true}`, "", "none"},
		"no-role": {"s3://b/w", `{"storageType":"S3","allowedLocations":["s3://b/w"]}`, "", ""},
		"gcs":     {"gs://b/w", `{"storageType":"GCS","allowedLocations":["gs://b/w"],"gcsServiceAccount":"a@p.iam.gserviceaccount.com"}`, "", "gcs"},
		"azure": {"abfss://c@a.dfs.core.windows.net/w", `{"storageType":"AZURE","allowedLocations":["abfss://c@a.dfs.core.windows.net/w"],
			"tenantId":"t","hierarchical":true,"consentUrl":"https://consent.test"}`, "", "azure"},
		"hive": {"s3://b/w", s3, `{"connectionType":"HIVE","uri":"thrift://127.0.0.1:1","warehouse":"s3://b/w",
			"authenticationParameters":{"authenticationType":"IMPLICIT"}}`, "sts"},
		"hadoop": {"s3://b/w", s3, `{"connectionType":"HADOOP","warehouse":"s3://b/w","authenticationParameters":{"authenticationType":"IMPLICIT"}}`, "sts"},
		"glue": {"s3://b/w", s3, `{"connectionType":"ICEBERG_REST","uri":"https://127.0.0.1:1/iceberg","remoteCatalogName":"111122223333","properties":{"prefix":"p"},
			"authenticationParameters":{"authenticationType":"SIGV4","roleArn":"arn:aws:iam::111122223333:role/g","signingRegion":"us-east-1","signingName":"glue"}}`, "sts"},
	} {
		t.Run(name, func(t *testing.T) {
			root := b.Root.In(t)
			root.Post(api+"/catalogs", polarisCatalog(name, c.base, c.storage, c.connection)).Want(201)
			shown := root.Get(api + "/catalogs/" + name).Want(200)
			assert.JSONEq(t, c.storage, shown.Get("storageConfigInfo").Raw)
			if c.connection != "" {
				assert.JSONEq(t, c.connection, shown.Get("connectionConfigInfo").Raw)
			}
			root.Do(put, api+"/catalogs/"+name, shown.Body).Want(200, `"entityVersion":1`)
			assert.Equal(t, c.provider, root.Get(own+"/catalogs/"+name).Want(200).Get("storage.vending.provider").Str)
		})
	}
}

func TestAPolarisUpdateKeepsWhatItCannotSay(t *testing.T) {
	b := brokertest.Start(t, config)
	b.Root.Post(own+"/catalogs", `{"name":"c","properties":{"api-token":"planted"},"storage":{"warehouse":"s3://b/old","endpoint":"http://127.0.0.1:1",
		"access-key-id":"id","secret-access-key":"planted","vending":{"provider":"sign","lifetime":"20m"}}}`).Want(201, `"secret-access-key":"********"`)
	storage := b.Root.Get(api + "/catalogs/c").Want(200).Get("storageConfigInfo").Raw
	b.Root.Do(put, api+"/catalogs/c", `{"storageConfigInfo":`+strings.Replace(storage, "{", `{"region":"eu-west-1",`, 1)+`}`).Want(200)
	b.Root.Do(put, api+"/catalogs/c", `{"properties":{"default-base-location":"s3://b/new","api-token":"********"}}`).Want(200)
	shown := b.Root.Get(own + "/catalogs/c").Want(200)
	assert.JSONEq(t, `{"warehouse":"s3://b/new","allowed-locations":["s3://b/old"],"endpoint":"http://127.0.0.1:1","region":"eu-west-1",
		"access-key-id":"id","secret-access-key":"********","vending":{"provider":"sign","lifetime":"20m0s"}}`, shown.Get("storage").Raw)
	b.Root.Do(put, own+"/catalogs/c", shown.Body).Want(200, `"version":3`)
	b.Root.Do(put, api+"/catalogs/c", `{"storageConfigInfo":`+strings.Replace(storage, ":1", ":2", 1)+`}`).Want(400, "give the secret again")
}

// upstream is a REST catalog with one namespace, which notes the last credential that it was sent.
func upstream(t *testing.T, namespace string) (string, *atomic.Value) {
	credential := &atomic.Value{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credential.Store(r.Header.Get("Authorization"))
		_, _ = fmt.Fprintf(w, `{"defaults":{},"overrides":{},"namespaces":[[%q]]}`, namespace)
	}))
	t.Cleanup(server.Close)
	return server.URL, credential
}

func TestAConnectionChangesWithoutARestart(t *testing.T) {
	b := brokertest.Start(t, config)
	first, sentToFirst := upstream(t, "first")
	second, sentToSecond := upstream(t, "second")
	connection := func(uri, secret string) string {
		return fmt.Sprintf(`"connectionConfigInfo":{"connectionType":"ICEBERG_REST","uri":%q,"authenticationParameters":{"authenticationType":"BEARER"%s}}`, uri, secret)
	}
	b.Root.Post(api+"/catalogs", `{"catalog":{"name":"c","type":"EXTERNAL",`+connection(first, `,"bearerToken":"one"`)+`}}`).Want(201)
	b.Root.Get("c/namespaces").Want(200, "first")
	assert.Equal(t, "Bearer one", sentToFirst.Load())

	b.Root.Do(put, api+"/catalogs/c", `{`+connection(first, `,"bearerToken":"two"`)+`}`).Want(200)
	b.Root.Do(put, api+"/catalogs/c", `{`+connection(second, "")+`}`).Want(400, "connection.auth.token: give the secret again")
	b.Root.Get("c/namespaces").Want(200, "first")
	assert.Equal(t, "Bearer two", sentToFirst.Load())
	assert.Nil(t, sentToSecond.Load())

	b.Root.Do(put, api+"/catalogs/c", `{`+connection(second, `,"bearerToken":"three"`)+`}`).Want(200)
	b.Root.Get("c/namespaces").Want(200, "second")
	assert.Equal(t, "Bearer three", sentToSecond.Load())
}

func TestSettingsThatAreRefused(t *testing.T) {
	b := brokertest.Start(t, config)
	const file, s3 = `{"storageType":"FILE"}`, `{"storageType":"S3"}`
	for why, body := range map[string]string{
		"file-roots":    polarisCatalog("c", "file://"+b.Dir+"/data", file, ""),
		"storageType":   polarisCatalog("c", "s3://b/w", file, ""),
		"needs storage": polarisCatalog("c", "", file, ""),
		"BigQuery":      polarisCatalog("c", "s3://b/w", s3, `{"connectionType":"BIGQUERY"}`),
		"io-impl":       polarisCatalog("c", "s3://b/w", s3, `{"connectionType":"ICEBERG_REST","uri":"http://127.0.0.1:1","properties":{"io-impl":"x"}}`),
		"uri":           polarisCatalog("c", "s3://b/w", s3, `{"connectionType":"HIVE","uri":"hms:9083"}`),
	} {
		b.Root.Post(api+"/catalogs", body).Want(400, why)
	}
	b.Root.Post(own+"/catalogs", `{"name":"c","storage":{"warehose":"s3://b/w"}}`).Want(400, "warehose")
	b.Root.Post(own+"/catalogs", `{"name":"c","mounts":{"m":{"catalog":"absent"}}}`).Want(400, "does not exist")
	b.Root.Post(own+"/catalogs", `{"name":"c","owner":"someone","mounts":{"m":{"catalog":"lake"}}}`).Want(201)
	b.Root.Do(put, own+"/catalogs/c", `{"mounts":{"m":{"catalog":"c"}}}`).Want(400, "cycle")
	b.Root.Do(put, grantsOf("c", "catalog_admin"), grant("TABLE_LIST table m.a.t")).Want(400, "grant on lake.a.t")

	tenant := b.Anonymous().With("Polaris-Realm", "tenant").SignIn("root", brokertest.Secret)
	tenant.Post(api+"/catalogs", localCatalog(b, "c")).Want(400, "default realm")
	tenant.Post(api+"/catalogs", polarisCatalog("c", "s3://b/w", s3, "")).Want(400, "default realm")
	tenant.Post(own+"/catalogs", `{"name":"c","connection":{"type":"rest","uri":"http://127.0.0.1:1","auth":{"type":"google"}}}`).Want(400, "default realm")
	withKeys := strings.Replace(polarisCatalog("c", "s3://b/w", s3, ""), `"properties":{`, `"properties":{"s3.access-key-id":"id","s3.secret-access-key":"planted",`, 1)
	assert.NotContains(t, tenant.Post(api+"/catalogs", withKeys).Want(201).Body, "access-key")
}
