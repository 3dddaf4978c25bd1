package vending

import (
	"html"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/settings"
)

const (
	virtualHost = "https://b.s3.eu-west-1.amazonaws.com"
	orders      = "s3://b/wh/orders"
)

// signRequest reads "METHOD URL [HEADER:VALUE|BODY]". A URL that is only a path is on virtualHost.
func signRequest(text string) SignRequest {
	parts := append(strings.SplitN(text, " ", 3), "", "")
	request := SignRequest{Method: parts[0], URI: parts[1], Headers: map[string][]string{"User-Agent": {"test"}}}
	if strings.HasPrefix(request.URI, "/") {
		request.URI = virtualHost + request.URI
	}
	if strings.HasPrefix(parts[2], "<") {
		request.Body = parts[2]
	} else if name, value, found := strings.Cut(parts[2], ":"); found {
		request.Headers[name] = []string{value}
	}
	return request
}

func batchDelete(objects ...string) string {
	return `<?xml version="1.0" encoding="UTF-8"?><Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Object>` +
		strings.Join(objects, "</Object><Object>") + "</Object><Quiet>true</Quiet></Delete>"
}

var (
	signedReads = []string{
		"GET /wh/orders/f", "HEAD /wh/orders/f?versionId=1", "GET /wh/orders/a%20b+c%252e?x-id=GetObject Range:bytes=0-9",
		"GET https://s3.eu-west-1.amazonaws.com:443/b/wh/orders/f x-amz-te:append-md5", "GET https://b.s3.amazonaws.com/wh/orders/f",
		"GET /?list-type=2&prefix=wh%2Forders%2F&delimiter=%2F", "GET https://s3.amazonaws.com/b?prefix=wh/orders/da",
	}
	signedWrites = []string{
		"PUT /wh/orders/f x-amz-checksum-crc32:AAAA", "DELETE /wh/orders/f", "POST /wh/orders/f?uploads x-amz-acl:bucket-owner-full-control",
		"PUT /wh/orders/f?uploadId=u&partNumber=1", "GET /wh/orders/f?uploadId=u", "POST /wh/orders/f?uploadId=u", "DELETE /wh/orders/f?uploadId=u",
		"PUT /wh/orders/f x-amz-copy-source:/b/wh/orders/a%20b",
		"POST /?delete " + batchDelete("<Key>wh/orders/a</Key>", "<Key>wh/orders/a&amp;b</Key>"),
	}
	neverSigned = []string{
		"GET /wh/orders2/f", "GET /wh/orders", "GET /wh/orders/../hr/f", "GET /wh/orders/%2e%2e/hr/f", "GET /wh/orders%2F..%2Fhr/f",
		"GET //wh/orders/f", "GET /wh/orders/a%5C..%5C..%5Chr", "GET /wh/orders/%00", "GET /wh/orders/%zz", "GET /wh/orders/f#x", "GET wh/orders/f",
		"GET https://b2.s3.amazonaws.com/wh/orders/f", "GET https://s3.amazonaws.com/B/wh/orders/f", "GET https://s3.amazonaws.com/wh/orders/f",
		"GET https://b.s3.amazonaws.com.example/wh/orders/f", "GET https://b.s3-control.amazonaws.com/wh/orders/f",
		"GET http://b.s3.amazonaws.com/wh/orders/f", "GET https://u@b.s3.amazonaws.com/wh/orders/f", "GET https://s3.amazonaws.com/?prefix=wh/orders/",
		"GET /", "DELETE /", "PUT /", "GET /?list-type=2", "GET /?prefix=wh/orders", "GET /?prefix=wh/orders/../", "GET /?prefix=wh/orders/&prefix=wh/",
		"GET /?prefix=wh/orders/&policy", "GET /?prefix=wh/orders/&versions", "GET /?prefix=wh/orders/;acl", "PATCH /wh/orders/f", "get /wh/orders/f",
		"PUT /wh/orders/f?acl", "DELETE /wh/orders/f?versionId=1", "POST /wh/orders/f?select", "PUT /wh/orders/f?x-amz-copy-source=b/wh/hr/f",
		"PUT /wh/orders/f x-amz-copy-source:b/wh/hr/f", "PUT /wh/orders/f X-AMZ-COPY-SOURCE:b/wh/orders/%2e%2e/hr/f",
		"PUT /wh/orders/f x-amz-copy-source:b/wh/orders/f?versionId=1", "PUT /wh/orders/f x-amz-acl:public-read",
		"PUT /wh/orders/f x-amz-grant-read:id=x", "PUT /wh/orders/f x-amz-object-lock-mode:COMPLIANCE", "PUT /wh/orders/f x-amz-rename-source:wh/hr/f",
		"PUT /wh/orders/f X-Amz-Meta-Snowball-Auto-Extract:true", "PUT /wh/orders/f x-amz-meta-a:b\nx-amz-acl:public-read",
		"POST /?delete", "POST /wh/orders/f?delete " + batchDelete("<Key>wh/orders/a</Key>"),
		"POST /?delete " + batchDelete("<Key>wh/orders/a</Key>", "<Key>wh/hr/a</Key>"),
		"POST /?delete " + batchDelete("<Key>wh/orders/a</Key><Key>wh/hr/a</Key>"),
		"POST /?delete " + batchDelete("<Key>wh/orders/<!-- -->a</Key>"), "POST /?delete " + batchDelete("<Key>wh/orders/&#46;&#46;/hr/a</Key>"),
		"POST /?delete " + batchDelete("<Key>wh/orders/a</Key><VersionId>1</VersionId>"),
		"POST /?delete " + batchDelete("<Key>wh/orders/a</Key>") + batchDelete("<Key>wh/hr/a</Key>"),
		"GET /wh/orders/" + strings.Repeat("x", maxSignedURI),
	}
)

func TestSignerAllowsOnlyTheTablesFiles(t *testing.T) {
	vendor := newVendor(t, awsStorage("s3://b/wh", settings.ProviderSign))
	sign := func(who caller, text string) (*SignResponse, error) {
		return vendor.sign(t.Context(), who, []string{orders}, nil, signRequest(text))
	}
	for who, texts := range map[caller][]string{reader: signedReads, writer: signedWrites} {
		for _, text := range texts {
			signed, err := sign(who, text)
			require.NoError(t, err, text)
			assert.Equal(t, who.write, signed.Write, text)
			assert.Regexp(t, `Credential=server-id/\d+/eu-west-1/s3/aws4_request, SignedHeaders=host;x-amz-`, signed.Headers["Authorization"][0])
			assert.True(t, slices.ContainsFunc(signRequest(text).Candidates(), func(at string) bool { return strings.HasPrefix(at, orders) }), text)
		}
	}
	for _, text := range signedWrites {
		_, err := sign(reader, text)
		require.ErrorIs(t, err, fault.Forbidden, text)
	}
	for _, text := range neverSigned {
		_, err := sign(writer, text)
		assert.True(t, fault.IsRefusal(err), text)
	}
}

func TestSigningIsOfferedWhenAskedForOrAllThereIs(t *testing.T) {
	sts := startSTS(t)
	vendor := newVendor(t, sts.storage(), awsStorage("s3://signed/wh", settings.ProviderSign), awsStorage("s3://own/wh", settings.ProviderNone))
	for _, request := range []Request{forTable("s3://signed/wh/t"), {Locations: []string{orders}, SignPath: "v1/sign", WantsSigning: true}} {
		grant, err := vendor.vend(t.Context(), writer, request)
		require.NoError(t, err)
		assert.Subset(t, grant.Config, map[string]string{"s3.remote-signing-enabled": "true", "s3.signer.endpoint": "v1/sign", "signer.endpoint": "v1/sign"})
		assert.NotContains(t, string(grant.JSON), "access-key")
	}
	assert.Empty(t, sts.seen())

	signed, err := vendor.sign(t.Context(), writer, []string{orders}, nil, signRequest("PUT /wh/orders/f"))
	require.NoError(t, err)
	assert.Contains(t, signed.Headers["Authorization"][0], "Credential=id-1/", "keys confined to the table sign")
	_, err = vendor.sign(t.Context(), writer, []string{"s3://own/wh/t"}, nil, signRequest("GET https://own.s3.amazonaws.com/wh/t/f"))
	require.ErrorContains(t, err, "offers no remote signing")
}

// storeWithoutSTS keeps files in memory. It answers AssumeRole with stsStatus, and overlooks one kind of change.
func storeWithoutSTS(t *testing.T, stsStatus int, overlooks string) (endpoint string, files *sync.Map) {
	files = &sync.Map{}
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		source := r.Header.Get("X-Amz-Copy-Source")
		switch {
		case r.URL.Path == "/":
			w.WriteHeader(stsStatus)
		case source != "" && overlooks != "copy", r.Method == http.MethodPost && overlooks != "delete":
			w.WriteHeader(http.StatusForbidden)
		case source != "":
			content, _ := files.Load("/" + source)
			files.Store(r.URL.Path, content)
		case r.Method == http.MethodPost:
			files.Delete("/b/" + keyElement.FindStringSubmatch(string(body))[1])
		case r.Method == http.MethodPut:
			files.Store(r.URL.Path, body)
		case r.Method == http.MethodDelete:
			files.Delete(r.URL.Path)
		default:
			if content, found := files.Load(r.URL.Path); found {
				_, _ = w.Write(content.([]byte))
			} else {
				http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
			}
		}
	}), files
}

func TestServersKeysSignWritesOnlyOnAStrictStore(t *testing.T) {
	for _, store := range []struct {
		stsStatus     int
		overlooks     string
		reads, writes error
	}{
		{400, "", nil, nil}, {501, "", nil, nil}, {507, "", fault.Unavailable, fault.Unavailable},
		{403, "copy", nil, errLaxStore}, {403, "delete", nil, errLaxStore},
	} {
		config := awsStorage("s3://b/wh", settings.ProviderSign)
		config.Endpoint, config.PathStyleAccess = "https://store.example/s3", true
		var files *sync.Map
		config.InternalEndpoint, files = storeWithoutSTS(t, store.stsStatus, store.overlooks)
		vendor := newVendor(t, config)
		for text, want := range map[string]error{
			"GET https://store.example/s3/b/wh/orders/f": store.reads, "PUT https://store.example/s3/b/wh/orders/f": store.writes,
			"GET https://b.store.example/s3/wh/orders/f": fault.Forbidden, // a path-style store would read this as the bucket wh
		} {
			_, err := vendor.sign(t.Context(), writer, []string{orders}, nil, signRequest(text))
			require.ErrorIs(t, err, want, "%v: %s", store, text)
		}
		for name := range files.Range {
			t.Errorf("%s was left behind", name)
		}
	}
}

var keyElement = regexp.MustCompile(`<Key>([^<]*)`)

// FuzzSigner reads what was signed as a lenient store would: decoded, and with dot segments resolved.
func FuzzSigner(f *testing.F) {
	for _, text := range slices.Concat(signedReads, signedWrites, neverSigned[:len(neverSigned)-1]) {
		f.Add(text)
	}
	vendor := newVendor(f, awsStorage("s3://b/wh", settings.ProviderSign))
	f.Fuzz(func(t *testing.T, text string) {
		request := signRequest(text)
		request.Candidates()
		signed, err := vendor.sign(t.Context(), writer, []string{orders}, nil, request)
		if err != nil {
			require.True(t, fault.IsRefusal(err), err)
			return
		}
		target, err := url.Parse(signed.URI)
		require.NoError(t, err)
		require.Regexp(t, `^(b\.)?s3\.[\w.-]*amazonaws\.com$`, target.Host)
		touched := []string{target.Path}
		if strings.HasPrefix(target.Host, "b.") {
			touched[0] = "/b" + target.Path
		}
		if strings.TrimSuffix(touched[0], "/") == "/b" {
			touched[0] = "/b/" + target.Query().Get("prefix")
		}
		if target.Query().Has("delete") {
			touched = nil
			for _, key := range keyElement.FindAllStringSubmatch(request.Body, -1) {
				touched = append(touched, "/b/"+html.UnescapeString(key[1]))
			}
		}
		if source := http.Header(signed.Headers).Get("X-Amz-Copy-Source"); source != "" {
			decoded, _ := url.QueryUnescape(source)
			touched = append(touched, "/"+decoded)
		}
		for _, key := range touched {
			require.True(t, strings.HasPrefix(path.Clean(key+"x"), "/b/wh/orders/"), key)
		}
	})
}
