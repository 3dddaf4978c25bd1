//go:build integration

package e2e

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	bt "icebroker/broker/brokertest"
	"icebroker/internal/location"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

// startReplicas serves one file of testdata from two processes.
func startReplicas(t testenv.T, file string) (replicas [2]broker) {
	catalogs, err := os.ReadFile(testenv.Root("testdata", file))
	if err != nil {
		t.Fatalf("%v", err)
	}
	server := "  secret-key: the secret key of these tests\n  store: " + testenv.SharedPostgres(t).NewDatabase(t) + "\n"
	for i := range replicas {
		replicas[i] = startBroker(t, server+string(catalogs), "METASTORE="+testenv.SharedMetastore(t).URI)
	}
	return replicas
}

func (b broker) as(t testing.TB, principal string) *bt.Client {
	return (&bt.Client{T: t, URL: b.URL, Header: http.Header{}}).SignIn(principal, secretOf(principal))
}

func vending(c *bt.Client) *bt.Client {
	return c.With("X-Iceberg-Access-Delegation", "vended-credentials")
}

// keys reach MinIO as one identity. Each method reports whether MinIO allowed the call.
type keys struct {
	t      testing.TB
	client *s3.Client
}

func keysFrom(t testing.TB, id, secret, token string) keys {
	minio := testenv.SharedMinIO(t)
	return keys{t, s3.New(s3.Options{
		BaseEndpoint: &minio.Endpoint, Region: minio.Region, UsePathStyle: true, Credentials: credentials.NewStaticCredentialsProvider(id, secret, token),
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})}
}

func rootKeys(t testing.TB) keys {
	return keysFrom(t, testenv.SharedMinIO(t).AccessKey, testenv.SharedMinIO(t).SecretKey, "")
}

// vendedKeys returns the credential in the answer to a load.
func vendedKeys(t *testing.T, loaded *bt.Reply) keys {
	config := loaded.Want(http.StatusOK).Get("config").Map()
	require.NotEmpty(t, config["s3.session-token"].Str)
	return keysFrom(t, config["s3.access-key-id"].Str, config["s3.secret-access-key"].Str, config["s3.session-token"].Str)
}

func (k keys) split(file string) (bucket, key *string) {
	at, err := location.Parse(file)
	require.NoError(k.t, err)
	return &at.Host, &at.Path
}

func (k keys) allowed(err error) bool {
	if storage.AWSCode(err) == "AccessDenied" {
		return false
	}
	require.NoError(k.t, err)
	return true
}

func (k keys) read(file string) (text string, allowed bool) {
	bucket, key := k.split(file)
	object, err := k.client.GetObject(k.t.Context(), &s3.GetObjectInput{Bucket: bucket, Key: key})
	if !k.allowed(err) {
		return "", false
	}
	defer object.Body.Close()
	content, err := io.ReadAll(object.Body)
	require.NoError(k.t, err)
	return string(content), true
}

func (k keys) reads(file string) bool {
	_, allowed := k.read(file)
	return allowed
}

func (k keys) writes(file, text string) bool {
	bucket, key := k.split(file)
	_, err := k.client.PutObject(k.t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader(text)})
	return k.allowed(err)
}

func (k keys) deletes(file string) bool {
	bucket, key := k.split(file)
	_, err := k.client.DeleteObject(k.t.Context(), &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	return k.allowed(err)
}

// filesIn lists the files beneath a directory, with the scheme s3.
func filesIn(t testing.TB, directory string) (files []string) {
	root := rootKeys(t)
	bucket, key := root.split(directory)
	for pages := s3.NewListObjectsV2Paginator(root.client, &s3.ListObjectsV2Input{Bucket: bucket, Prefix: new(*key + "/")}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		require.NoError(t, err)
		for _, object := range page.Contents {
			if !strings.HasSuffix(*object.Key, "/") {
				files = append(files, "s3://"+*bucket+"/"+*object.Key)
			}
		}
	}
	return files
}

// makeDirectories does what a metastore with access to the storage does for a new table. Spark reads no table without one.
func makeDirectories(t *testing.T, parent string, names ...string) {
	root := rootKeys(t)
	for _, name := range names {
		bucket, key := root.split(parent + "/" + name)
		_, err := root.client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: new(*key + "/")})
		require.NoError(t, err)
	}
}
