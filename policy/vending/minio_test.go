//go:build integration

package vending

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// lake is a warehouse in the real MinIO, in which the table orders2 has a file.
type lake struct {
	t        *testing.T
	settings settings.Storage
	vendor   *Vendor
	server   storage.Files
}

func newLake(t *testing.T, provider string) lake {
	minio := testenv.SharedMinIO(t)
	config := settings.Storage{
		Warehouse: minio.Location(t.Name()), Endpoint: minio.Endpoint, PathStyleAccess: true,
		AccessKeyID: minio.AccessKey, SecretAccessKey: settings.Secret(minio.SecretKey), Vending: &settings.Vending{Provider: provider},
	}
	l := lake{t, config, newVendor(t, config), storage.Open(&model.CatalogSettings{Storage: &config})}
	require.NoError(t, l.server.Create(t.Context(), l.at("orders2/f"), []byte("private")))
	return l
}

func (l lake) at(path string) string { return l.settings.Warehouse + "/" + path }
func (l lake) url(path string) string {
	return l.settings.Endpoint + strings.TrimPrefix(l.at(path), "s3:/")
}

// withGrant reaches the store with nothing but a table's vended keys.
func (l lake) withGrant(who caller, table string, readOnly ...string) storage.Files {
	grant, err := l.vendor.vend(l.t.Context(), who, withReadOnly(l.at(table), readOnly...))
	require.NoError(l.t, err)
	config := grant.Config
	minted, err := s3Credential(config["s3.access-key-id"], config["s3.secret-access-key"], config["s3.session-token"], time.Now())
	require.NoError(l.t, err)
	return storage.OpenAs(*l.vendor.routes[0], func(request *http.Request) error {
		request.Header.Set(payloadHeader, unsignedPayload)
		return signWith(request.Context(), minted.keys, &l.settings, request)
	})
}

func TestIntegrationMinIOConfinesVendedCredentials(t *testing.T) {
	l, ctx := newLake(t, settings.ProviderSTS), t.Context()
	for _, table := range []string{"orders", `db.db/a b+c'"<&>%20é😀`} {
		asReader, asWriter := l.withGrant(reader, table), l.withGrant(writer, table)
		require.NoError(t, asWriter.Create(ctx, l.at(table+"/f"), []byte("rows")))
		data, err := asReader.Read(ctx, l.at(table+"/f"))
		require.NoError(t, err)
		assert.Equal(t, "rows", string(data))
		entries, err := asReader.List(ctx, l.at(table))
		require.NoError(t, err)
		assert.Len(t, entries, 1)

		for what, err := range map[string]error{
			"reader writes":   asReader.Create(ctx, l.at(table+"/g"), nil),
			"reader deletes":  asReader.Delete(ctx, l.at(table+"/f")),
			"reads orders2":   errorOf(asWriter.Read(ctx, l.at("orders2/f"))),
			"writes orders2":  asWriter.Create(ctx, l.at("orders2/g"), nil),
			"deletes orders2": asWriter.Delete(ctx, l.at("orders2/f")),
			"lists warehouse": errorOf(asWriter.List(ctx, l.at(""))),
		} {
			assert.Equal(t, "AccessDenied", storage.AWSCode(err), what)
		}
	}
}

func TestIntegrationMinIOKeepsAWriterFromReadOnlyPlaces(t *testing.T) {
	l, ctx := newLake(t, settings.ProviderSTS), t.Context()
	asWriter := l.withGrant(writer, "orders", l.at("orders2"))
	require.NoError(t, asWriter.Create(ctx, l.at("orders/f"), nil))
	require.NoError(t, errorOf(asWriter.Read(ctx, l.at("orders2/f"))))
	require.NoError(t, errorOf(asWriter.List(ctx, l.at("orders2"))))
	assert.Equal(t, "AccessDenied", storage.AWSCode(asWriter.Create(ctx, l.at("orders2/g"), nil)))
	assert.Equal(t, "AccessDenied", storage.AWSCode(asWriter.Delete(ctx, l.at("orders2/f"))))
}

// signed has a request signed for the table orders, lets edit change it, and sends it.
func (l lake) signed(who caller, request SignRequest, edit func(*http.Request)) (int, string) {
	signed, err := l.vendor.sign(l.t.Context(), who, []string{l.at("orders")}, nil, request)
	require.NoError(l.t, err)
	sent, err := http.NewRequestWithContext(l.t.Context(), request.Method, signed.URI, strings.NewReader(request.Body))
	require.NoError(l.t, err)
	maps.Copy(sent.Header, signed.Headers)
	if edit != nil {
		edit(sent)
	}
	response, err := http.DefaultClient.Do(sent)
	require.NoError(l.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(l.t, err)
	return response.StatusCode, string(body)
}

func sendBody(body string) func(*http.Request) {
	return func(r *http.Request) {
		sum := md5.Sum([]byte(body))
		r.Header.Set("Content-Md5", base64.StdEncoding.EncodeToString(sum[:]))
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}
}

func TestIntegrationMinIOHoldsSignaturesToTheirRequest(t *testing.T) {
	l := newLake(t, settings.ProviderSign)
	put := SignRequest{Method: http.MethodPut, URI: l.url("orders/a%20b+c=%C3%A9"), Body: "rows"}
	get := SignRequest{Method: http.MethodGet, URI: put.URI}
	status, _ := l.signed(writer, put, nil)
	require.Equal(t, http.StatusOK, status)
	_, body := l.signed(reader, get, nil)
	require.Equal(t, "rows", body)

	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(l.at(""), "s3://"), "/")
	remove := SignRequest{Method: http.MethodPost, URI: l.settings.Endpoint + "/" + bucket + "?delete", Body: batchDelete("<Key>" + prefix + "orders/a b+c=é</Key>")}
	status, _ = l.signed(reader, get, func(r *http.Request) { r.Method = http.MethodPut })
	assert.Equal(t, http.StatusForbidden, status, "a reader's signature does not write")
	status, _ = l.signed(reader, get, func(r *http.Request) { r.URL, _ = url.Parse(l.url("orders2/f")) })
	assert.Equal(t, http.StatusForbidden, status, "a signature for orders does not open orders2")
	status, _ = l.signed(writer, SignRequest{Method: http.MethodPut, URI: l.url("orders/copy")}, func(r *http.Request) {
		r.Header.Set("X-Amz-Copy-Source", bucket+"/"+prefix+"orders2/f")
	})
	assert.Equal(t, http.StatusForbidden, status, "a header added after signing copies nothing")
	_, body = l.signed(writer, remove, sendBody(batchDelete("<Key>"+prefix+"orders2/f</Key>")))
	assert.Contains(t, body, "AccessDenied", "a body swapped after signing deletes nothing")

	l.signed(writer, remove, sendBody(remove.Body))
	for table, want := range map[string]bool{"orders": true, "orders2": false} {
		empty, err := l.server.Empty(t.Context(), l.at(table))
		require.NoError(t, err)
		assert.Equal(t, want, empty, table)
	}
}

func TestIntegrationProbe(t *testing.T) {
	l := newLake(t, settings.ProviderSTS)
	probe := func(vending settings.Vending) error {
		config := l.settings
		config.Vending = &vending
		return ProbeStorage(t.Context(), &config, false)
	}
	require.NoError(t, probe(settings.Vending{Provider: settings.ProviderSTS}))
	require.NoError(t, probe(settings.Vending{Provider: settings.ProviderSign}))

	require.NoError(t, ProbeStorage(t.Context(), &l.settings, true))

	noSTS := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotImplemented) })
	require.ErrorContains(t, probe(settings.Vending{Provider: settings.ProviderSign, Endpoint: noSTS}), "obeys parts of a request that are not signed")

	ignoresPolicy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		client, _ := storage.NewSTS(&l.settings)
		all, err := client.AssumeRole(r.Context(), &sts.AssumeRoleInput{RoleArn: new(anyRole), RoleSessionName: new("all")})
		if assert.NoError(t, err) {
			keys, _ := xml.Marshal(all.Credentials)
			fmt.Fprintf(w, "<AssumeRoleResponse><AssumeRoleResult>%s</AssumeRoleResult></AssumeRoleResponse>", keys)
		}
	})
	require.ErrorContains(t, probe(settings.Vending{Provider: settings.ProviderSTS, Endpoint: ignoresPolicy}), "allowed a reader's write")

	entries, err := l.server.List(t.Context(), l.at(""))
	require.NoError(t, err)
	assert.Equal(t, []storage.Entry{{Name: "orders2", IsDir: true}}, entries, "the probes leave nothing")
}

// TestIntegrationClientsWorkBySigning shows that the allow-list holds what real clients send.
func TestIntegrationClientsWorkBySigning(t *testing.T) {
	l := newLake(t, settings.ProviderSign)
	request := forTable(l.at("orders"))
	request.BaseURI = serve(t, func(w http.ResponseWriter, r *http.Request) {
		var request SignRequest
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		signed, err := l.vendor.sign(r.Context(), writer, []string{l.at("orders")}, nil, request)
		if !assert.NoError(t, err, "%s %s", request.Method, request.URI) {
			w.WriteHeader(fault.From(err).Kind.Status)
			return
		}
		if !signed.Write {
			w.Header().Set("Cache-Control", "private")
		}
		_ = json.NewEncoder(w).Encode(signed)
	})
	grant, err := l.vendor.vend(t.Context(), writer, request)
	require.NoError(t, err)
	properties, err := json.Marshal(merged(grant.Config, map[string]string{"uri": request.BaseURI}))
	require.NoError(t, err)
	assert.Contains(t, testenv.Python(t, "python/file_io.py", string(properties), l.at("orders/python")).Run(t), "read back")
	assert.Contains(t, testenv.Java(t, "java/FileIoCheck.java", string(properties), l.at("orders/java")).Run(t), "read back")
}
