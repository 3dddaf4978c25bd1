package storage

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

// script serves each handler once, in order.
func script(t *testing.T, steps ...http.HandlerFunc) string {
	var next atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i := int(next.Add(1)) - 1; assert.Less(t, i, len(steps), "%s %s", r.Method, r.URL) {
			steps[i](w, r)
		}
	}))
	t.Cleanup(func() {
		server.Close()
		assert.Len(t, steps, int(next.Load()))
	})
	return server.URL
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func s3Refusal(status int, code string) http.HandlerFunc {
	return reply(status, fmt.Sprintf("<Error><Code>%s</Code><Message>internal detail</Message></Error>", code))
}

func s3Storage(warehouse, endpoint string) settings.Storage {
	return settings.Storage{Warehouse: warehouse, Endpoint: endpoint, Region: "cn-hangzhou", AccessKeyID: "id", SecretAccessKey: "secret"}
}

func TestS3WritesPlainlyWhereConditionsAreMissing(t *testing.T) {
	plain := func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "data", string(body))
		for _, name := range []string{"If-None-Match", "X-Amz-Trailer", "X-Amz-Checksum-Crc32", "Content-Encoding"} {
			assert.Empty(t, r.Header.Get(name), name)
		}
	}
	files := openStorage(t, s3Storage("s3://b", script(t, s3Refusal(501, "NotImplemented"), plain, plain)))
	require.NoError(t, files.Create(t.Context(), "s3://b/1", []byte("data")))
	require.NoError(t, files.Create(t.Context(), "s3://b/2", []byte("data")))
}

func TestS3EncryptsWithTheKMSKey(t *testing.T) {
	const key = "arn:aws:kms:us-east-1:111122223333:key/k"
	config := s3Storage("s3://b", script(t, s3Refusal(409, "ConditionalRequestConflict"), func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "aws:kms", r.Header.Get("X-Amz-Server-Side-Encryption"))
		assert.Equal(t, key, r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
	}))
	config.KMSKey = key
	require.NoError(t, openStorage(t, config).Create(t.Context(), "s3://b/1", nil))
}

func TestOSSForbidsOverwritingInItsOwnWay(t *testing.T) {
	taken := func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "true", r.Header.Get("X-Oss-Forbid-Overwrite"))
		assert.Empty(t, r.Header.Get("If-None-Match"))
		s3Refusal(409, "FileAlreadyExists")(w, r)
	}
	files := openStorage(t, s3Storage("oss://b", script(t, taken, reply(200, "theirs"))))
	require.ErrorIs(t, files.Create(t.Context(), "oss://b/f", []byte("mine")), fault.AlreadyExists)
}

func TestGCSCreateIsConditionalAndSurvivesItsOwnRetry(t *testing.T) {
	taken := func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "0", r.URL.Query().Get("ifGenerationMatch"))
		w.WriteHeader(http.StatusPreconditionFailed)
	}
	endpoint := script(t, reply(503, ""), taken, reply(200, "mine"), taken, reply(200, "theirs"))
	files := openStorage(t, settings.Storage{Warehouse: "gs://b", Endpoint: endpoint, Anonymous: true})
	require.NoError(t, files.Create(t.Context(), "gs://b/f", []byte("mine")))
	require.ErrorIs(t, files.Create(t.Context(), "gs://b/f", []byte("mine")), fault.AlreadyExists)
}

func TestFailureNeverLooksLikeAbsence(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"no bucket": s3Refusal(404, "NoSuchBucket"), "wrong endpoint": reply(404, "nginx"), "denied": s3Refusal(403, "AccessDenied"),
	} {
		files := openStorage(t, s3Storage("s3://b", script(t, answer, answer)))
		_, err := files.Read(t.Context(), "s3://b/f")
		require.ErrorIs(t, err, fault.Unavailable, name)
		assert.Contains(t, fault.From(err).Message, "the service answered 40")
		assert.NotContains(t, fault.From(err).Message, "internal detail")
		empty, err := files.Empty(t.Context(), "s3://b/t")
		require.ErrorIs(t, err, fault.Unavailable, name)
		assert.False(t, empty)
	}
}

func TestAForbiddenOSSEndpointNamesTheRemedy(t *testing.T) {
	_, err := openStorage(t, s3Storage("s3://b", script(t, s3Refusal(400, "PublicEndpointForbidden")))).Read(t.Context(), "s3://b/f")
	assert.Contains(t, fault.From(err).Message, "-internal.aliyuncs.com")
}

func TestSearchForAnOldFileStopsAtTheFirst(t *testing.T) {
	page := func(key, modified string) string {
		return `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>` + key + `</NextContinuationToken>` +
			`<Contents><Key>` + key + `</Key><LastModified>` + modified + `-01-01T00:00:00.000Z</LastModified></Contents></ListBucketResult>`
	}
	files := openStorage(t, s3Storage("s3://b", script(t,
		reply(200, page("t/data/", "2020")), reply(200, page("t/new", "2026")), reply(200, page("t/old", "2020")), s3Refusal(403, "AccessDenied"))))
	found, err := files.HasFileOlderThan(t.Context(), "s3://b/t", time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC))
	require.NoError(t, err)
	assert.True(t, found)
	_, err = files.HasFileOlderThan(t.Context(), "s3://b/t", time.Now())
	require.ErrorIs(t, err, fault.Unavailable, "the refusal was left for this call")
}

func TestEmptyPagesPastMarkers(t *testing.T) {
	const markers = `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>n</NextContinuationToken>` +
		`<Contents><Key>t/</Key></Contents><Contents><Key>t/data_$folder$</Key></Contents></ListBucketResult>`
	files := openStorage(t, s3Storage("s3://b", script(t,
		reply(200, markers), reply(200, `<ListBucketResult/>`), s3Refusal(404, "NoSuchKey"),
		reply(200, markers), reply(200, `<ListBucketResult><Contents><Key>t/file</Key></Contents></ListBucketResult>`))))
	for _, want := range []bool{true, false} {
		empty, err := files.Empty(t.Context(), "s3://b/t")
		require.NoError(t, err)
		assert.Equal(t, want, empty)
	}
}

func TestBucketItselfIsNeverDeleted(t *testing.T) {
	require.NoError(t, openStorage(t, s3Storage("s3://b", script(t))).Delete(t.Context(), "s3://b/"))
}

func TestServerWithoutKeysAssumesTheRole(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "ambient", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": t.TempDir() + "/none", "AWS_SHARED_CREDENTIALS_FILE": t.TempDir() + "/none", "AWS_PROFILE": "",
	} {
		t.Setenv(name, value)
	}
	endpoint := script(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Authorization"), "Credential=ambient/")
		assert.Equal(t, "agreed", r.FormValue("ExternalId"))
		testenv.WriteAssumedRole(w, "assumed", "s", "t", time.Hour)
	}, func(_ http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Authorization"), "Credential=assumed/")
	})
	vending := &settings.Vending{Provider: settings.ProviderSTS, RoleARN: "arn:aws:iam::111122223333:role/lake", ExternalID: "agreed"}
	require.NoError(t, openStorage(t, settings.Storage{Warehouse: "s3://b", Endpoint: endpoint, Vending: vending}).Create(t.Context(), "s3://b/f", nil))
}
