package vending

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/policy"
)

func TestGrantCanBeRefreshedByJava(t *testing.T) {
	sts := startSTS(t)
	config := sts.storage("s3://other")
	config.Vending.ExternalID = "agreed"
	grant := mustVend(t, newVendor(t, config), writer, "s3a://b/wh/orders/", "s3a://b/wh/orders/data", "s3a://other/orders", "/local/orders")

	var sent struct {
		Config      map[string]string
		Credentials []Credential `json:"storage-credentials"`
	}
	require.NoError(t, json.Unmarshal([]byte("{"+string(grant.JSON)+"}"), &sent))
	want := map[string]string{
		"s3.access-key-id": "id-1", "s3.secret-access-key": "minted-secret", "s3.session-token": "token",
		"s3.session-token-expires-at-ms": millis(grant.Expires), "expiration-time": millis(grant.Expires),
		"client.refresh-credentials-endpoint": credentialsPath, "client.region": "eu-west-1", "s3.region": "eu-west-1",
	}
	assert.Equal(t, want, sent.Config)
	assert.Equal(t, []Credential{{"s3a://", want}}, sent.Credentials, "Java demands exactly one entry")
	assert.WithinDuration(t, time.Now().Add(time.Hour), grant.Expires, 5*time.Minute)
	assert.Equal(t, "id-1", grant.KeyID)
	assert.True(t, grant.Write)

	call := sts.seen()[0]
	assert.Equal(t, "agreed", call.Get("ExternalId"))
	assert.Equal(t, "icebroker-etl", call.Get("RoleSessionName"))
	assert.Equal(t, config.Vending.RoleARN, call.Get("RoleArn"))
}

func TestPrefixKeepsTheTablesSpelling(t *testing.T) {
	grant := mustVend(t, newVendor(t, startSTS(t).storage("s3://b/wh")), reader, "s3n://b/wh/orders", "s3n://b/wh/orders/data")
	assert.Equal(t, "s3n://b/wh/orders", grant.Credentials[0].Prefix)
}

func TestCredentialsAreMintedOncePerPrincipalAndLevel(t *testing.T) {
	sts := startSTS(t)
	vendor := newVendor(t, sts.storage())
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			request := forTable("s3://b/wh/orders")
			request.BaseURI = strings.Repeat("x", i%4)
			_, err := vendor.vend(t.Context(), reader, request)
			assert.NoError(t, err)
		})
	}
	group.Wait()
	require.Len(t, sts.seen(), 1)

	tags := map[string]bool{}
	for _, who := range []caller{reader, {reader.principal, true}, {"other", false}, reader} {
		tags[mustVend(t, vendor, who, "s3://b/wh/orders").Tag] = true
	}
	assert.Len(t, tags, 3)
	assert.Len(t, sts.seen(), 3)
}

func TestCredentialNearExpiryIsReplaced(t *testing.T) {
	sts := startSTS(t)
	sts.set("", 9*time.Minute)
	vendor := newVendor(t, sts.storage())
	assert.NotEqual(t, mustVend(t, vendor, reader, "s3://b/wh/t").Tag, mustVend(t, vendor, reader, "s3://b/wh/t").Tag)
	assert.WithinDuration(t, time.Now().Add(30*time.Minute), reusableUntil(time.Now().Add(time.Hour)), time.Minute)
}

func TestMintOutlivesTheRequestThatStartedIt(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := newVendor(t, startSTS(t).storage("s3://b/wh")).vend(ctx, reader, forTable("s3://b/wh/t"))
	require.NoError(t, err)
}

func TestProviderFailureIsNamedAndNotKept(t *testing.T) {
	sts := startSTS(t)
	vendor := newVendor(t, sts.storage())
	for code, kind := range map[string]fault.Kind{"AccessDenied": fault.Unavailable, "PackedPolicyTooLarge": fault.BadRequest} {
		sts.set(code, 0)
		_, err := vendor.vend(t.Context(), reader, forTable("s3://b/wh/t"))
		require.ErrorIs(t, err, kind)
		assert.Regexp(t, "AccessDenied|shorter location", fault.From(err).Message)
		assert.NotContains(t, fault.From(err).Message, "internal detail")
	}
	sts.set("", 0)
	assert.NotEmpty(t, mustVend(t, vendor, reader, "s3://b/wh/t").KeyID)
}

func TestSessionTagsAreNotBlamedOnTheLocation(t *testing.T) {
	for code, message := range map[string]string{
		"PackedPolicyTooLarge": "Packed size of session tags consumes 112% of allotted space.",
		"AccessDenied":         "User: arn:aws:sts::111122223333:assumed-role/pod/eks is not authorized to perform: sts:TagSession on resource: lake",
	} {
		sts := startSTS(t)
		sts.message = message
		sts.set(code, 0)
		_, err := newVendor(t, sts.storage()).vend(t.Context(), reader, forTable(orders))
		require.ErrorIs(t, err, fault.Unavailable)
		assert.Contains(t, fault.From(err).Message, "EKS Pod Identity, disable session tags")
		assert.NotRegexp(t, "shorter location|111122223333", fault.From(err).Message)
	}
}

func TestDirectoryBucketsAndAccessPointsAreRefusedByName(t *testing.T) {
	const alias = "s3://lake-hrzrlukc5m36ft7okagglf3gmwluquse1b-s3alias"
	sts := startSTS(t)
	for bucket, kind := range map[string]string{
		"s3://lake--usw2-az1--x-s3": "S3 Express directory bucket", "s3://mfzwi23gnjvgw.mrap": "Multi-Region Access Point", alias: "S3 access point",
	} {
		_, err := newVendor(t, sts.storage(bucket)).vend(t.Context(), reader, forTable(bucket+"/t"))
		require.ErrorIs(t, err, fault.BadRequest)
		assert.ErrorContains(t, err, kind)

		_, err = newVendor(t, awsStorage(bucket, settings.ProviderSign)).vend(t.Context(), reader, forTable(bucket+"/t"))
		assert.Equal(t, bucket == alias, err == nil, "the server's own keys sign for %s", bucket)
		mustVend(t, newVendor(t, awsStorage(bucket, settings.ProviderNone)), reader, bucket+"/t")
	}
	assert.Empty(t, sts.seen())
}

func TestLongLocationFitsOrFailsClearly(t *testing.T) {
	sts := startSTS(t)
	vendor := newVendor(t, sts.storage())
	long := "wh" + strings.Repeat("/namespace", 70)
	mustVend(t, vendor, writer, "s3://b/"+long)
	assert.Contains(t, sts.seen()[0].Get("Policy"), `"arn:aws:s3:::b/`+long+`/*"`)

	_, err := vendor.vend(t.Context(), writer, forTable("s3://b/"+long+strings.Repeat("/namespace", 40)))
	require.ErrorContains(t, err, "shorter location")
	assert.Len(t, sts.seen(), 1)
}

func TestSessionNamesAreLegalAndDistinct(t *testing.T) {
	sts := startSTS(t)
	vendor := newVendor(t, sts.storage())
	long := strings.Repeat("Ann [ops] ", 8)
	for _, principal := range []string{long + "1", long + "2", "a b", "a_b", "日本", "x"} {
		mustVend(t, vendor, caller{principal: principal}, "s3://b/wh/t")
	}
	names := map[string]bool{}
	for _, call := range sts.seen() {
		names[call.Get("RoleSessionName")] = true
	}
	assert.Len(t, names, 6)
}

func TestLocationsAreCheckedBeforeMinting(t *testing.T) {
	sts := startSTS(t)
	vendor := newVendor(t, sts.storage("s3://wide"), awsStorage("s3://wide/x/hr", settings.ProviderNone))
	for text, kind := range map[string]fault.Kind{
		"s3://b/wh2/t": fault.Forbidden, "s3://b": fault.Forbidden, "s3://b/wh": fault.Forbidden, "s3://wide/x": fault.Forbidden,
		"s3://b/wh/t/../u": fault.BadRequest, `s3://b/wh/t\u`: fault.BadRequest, "": fault.BadRequest,
	} {
		_, err := vendor.vend(t.Context(), writer, forTable("s3://b/wh/fine", text))
		require.ErrorIs(t, err, kind, text)
	}
	_, err := vendor.Vend(t.Context(), policy.Permit{}, forTable("s3://b/wh/t"))
	require.ErrorIs(t, err, fault.Forbidden)
	_, err = vendor.Sign(t.Context(), policy.Permit{}, []string{"s3://b/wh/t"}, nil, SignRequest{})
	require.ErrorIs(t, err, fault.Forbidden)
	assert.Empty(t, sts.seen())
}

func TestStoragesWithoutCredentials(t *testing.T) {
	undeclared := awsStorage("s3://undeclared/wh", "")
	undeclared.Vending = nil
	vendor := newVendor(t, awsStorage("s3://b/wh", settings.ProviderNone), undeclared)
	for _, text := range []string{"s3://b/wh/t", "file:/srv/t", "hdfs://nn/t"} {
		assert.Equal(t, settings.ProviderNone, vendor.Provider(text))
		assert.Regexp(t, `^"config":\{("[\w.]+region":"eu-west-1",?)*\},"storage-credentials":\[\]$`, string(mustVend(t, vendor, writer, text).JSON))
	}
	for _, vendor := range []*Vendor{vendor, newVendor(t)} {
		assert.Empty(t, vendor.Provider("s3://undeclared/wh/t"))
		_, err := vendor.vend(t.Context(), reader, forTable("s3://undeclared/wh/t"))
		require.ErrorIs(t, err, fault.BadRequest)
		require.ErrorContains(t, err, "storage.vending.provider")
	}
	relay := &settings.Storage{Vending: &settings.Vending{Provider: settings.ProviderRelay}}
	assert.Equal(t, settings.ProviderRelay, New(&model.Catalog{CatalogSettings: model.CatalogSettings{Storage: relay}}).Provider("gs://any/t"))
}

func TestOneStoresEndpointNeverReachesAnothersTables(t *testing.T) {
	minio := awsStorage("s3://b/wh", settings.ProviderSign)
	minio.Endpoint, minio.InternalEndpoint, minio.PathStyleAccess = "https://minio.example/", "http://internal.example", true
	want := map[string]string{"s3.endpoint": "https://minio.example", "s3.path-style-access": "true", "s3.region": "eu-west-1", "client.region": "eu-west-1"}
	assert.Equal(t, want, newVendor(t, minio, settings.Storage{Warehouse: "gs://b"}).ClientConfig())

	mixed := newVendor(t, minio, settings.Storage{Warehouse: "s3://on-aws"})
	assert.Empty(t, mixed.ClientConfig())
	assert.Equal(t, want, mixed.TableConfig("s3://b/wh/t"))
}

func TestRelayedIsRefreshedThroughTheBroker(t *testing.T) {
	upstream := map[string]string{"adls.sas-token.a": "sas", "adls.sas-token-expires-at-ms.a": "1"}
	grant := Relayed(nil, []Credential{{"abfss://c@a/t", upstream}}, credentialsPath)
	assert.Equal(t, map[string]string{"adls.refresh-credentials-endpoint": credentialsPath}, grant.Config)
	assert.Contains(t, string(grant.JSON), `"adls.sas-token.a":"sas"`)
	assert.Len(t, upstream, 2, "the upstream's map is shared")
	assert.Empty(t, grant.Tag)
}

func BenchmarkWarmVend(b *testing.B) {
	vendor, request := newVendor(b, startSTS(b).storage("s3://b/wh")), forTable("s3://b/wh/orders")
	mustVend(b, vendor, reader, request.Locations...)
	b.ReportAllocs()
	for b.Loop() {
		_, _ = vendor.vend(b.Context(), reader, request)
	}
}
