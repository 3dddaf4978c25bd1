//go:build integration

package upgradetest

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

// bucket reaches MinIO with one credential.
type bucket struct {
	t      *testing.T
	client *s3.Client
	minio  testenv.S3
}

func openBucket(t *testing.T, key, secret, token string) bucket {
	minio := testenv.SharedMinIO(t).S3
	return bucket{t, s3.New(s3.Options{
		BaseEndpoint: &minio.Endpoint, Region: minio.Region, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(key, secret, token),
	}), minio}
}

func wholeBucket(t *testing.T) bucket {
	return openBucket(t, testenv.SharedMinIO(t).AccessKey, testenv.SharedMinIO(t).SecretKey, "")
}

// vend loads a table as an engine does, and returns its location and what its credential opens.
func vend(t *testing.T, client *brokertest.Client, table string) (location string, files bucket) {
	reply := client.With("X-Iceberg-Access-Delegation", "vended-credentials").Get(table).Want(http.StatusOK, "s3.session-token")
	config := reply.Get("storage-credentials.0.config").Map()
	return reply.Get("metadata.location").Str,
		openBucket(t, config["s3.access-key-id"].Str, config["s3.secret-access-key"].Str, config["s3.session-token"].Str)
}

func (b bucket) key(location string) *string {
	return new(strings.TrimPrefix(location, b.minio.Location("")))
}

func (b bucket) write(location string, content []byte) error {
	_, err := b.client.PutObject(b.t.Context(), &s3.PutObjectInput{Bucket: &b.minio.Bucket, Key: b.key(location), Body: bytes.NewReader(content)})
	return err
}

func (b bucket) stat(location string) error {
	_, err := b.client.HeadObject(b.t.Context(), &s3.HeadObjectInput{Bucket: &b.minio.Bucket, Key: b.key(location)})
	return err
}

func (b bucket) list(t require.TestingT, folder string) (locations []string) {
	listed, err := b.client.ListObjectsV2(b.t.Context(), &s3.ListObjectsV2Input{Bucket: &b.minio.Bucket, Prefix: b.key(folder + "/")})
	require.NoError(t, err)
	for _, object := range listed.Contents {
		locations = append(locations, b.minio.Location(*object.Key))
	}
	return locations
}

func storeVendedTables(catalog string) func(*testing.T, *installation) check {
	return func(t *testing.T, old *installation) check {
		directories, keepWorking := vendForTables(t, old, catalog)
		return func(t *testing.T, upgraded *installation) {
			// This comes first, because vending could teach the broker a location that it had lost.
			for _, taken := range directories {
				upgraded.root(t).Post(catalog+"/namespaces/"+old.name+"/tables", brokertest.Table("intruder", fmt.Sprintf(`"location":%q`, taken))).Want(http.StatusForbidden)
			}
			keepWorking(t, upgraded)
		}
	}
}

// vendForTables returns two tables' directories, and a check that can be repeated. The relocated table's first location is in
// nothing but the store, and its data path is trusted only because the store says that it was set through the broker.
func vendForTables(t *testing.T, old *installation, catalog string) (directories []string, _ check) {
	root, tables := old.root(t), catalog+"/namespaces/"+old.name+"/tables"
	root.CreateNamespace(catalog, old.name)
	root.Post(tables, brokertest.Table("plain")).Want(http.StatusOK)
	root.Post(tables, brokertest.Table("relocated")).Want(http.StatusOK)
	plain, files := vend(t, root, tables+"/plain")
	require.NoError(t, files.write(plain+"/data/old.parquet", nil))
	former, files := vend(t, root, tables+"/relocated")
	require.NoError(t, files.write(former+"/data/old.parquet", nil))
	present, dataPath := old.warehouse(catalog)+"/relocated", old.warehouse(catalog)+"/relocated-data"
	root.Post(tables+"/relocated", fmt.Sprintf(`{"requirements":[],"updates":[{"action":"set-location","location":%q},
			{"action":"set-properties","updates":{"write.data.path":%q}}]}`, present, dataPath)).Want(http.StatusOK)
	_, files = vend(t, root, tables+"/relocated")
	require.NoError(t, files.write(dataPath+"/old.parquet", nil))
	old.watch(t, tables, "plain", "relocated")

	var snapshot int64
	return []string{plain, former, present}, func(t *testing.T, upgraded *installation) {
		root := upgraded.root(t)
		_, files := vend(t, root, tables+"/plain")
		assert.NoError(t, files.stat(plain+"/data/old.parquet"))
		assert.NoError(t, files.write(plain+"/data/new.parquet", nil))
		assert.ErrorContains(t, files.write(present+"/data/new.parquet", nil), "AccessDenied")

		_, files = vend(t, root, tables+"/relocated")
		assert.NoError(t, files.stat(former+"/data/old.parquet"))
		assert.NoError(t, files.stat(dataPath+"/old.parquet"))
		assert.NoError(t, files.write(present+"/metadata/new.avro", nil))
		assert.NoError(t, files.write(dataPath+"/new.parquet", nil))
		assert.ErrorContains(t, files.write(plain+"/data/new.parquet", nil), "AccessDenied")

		snapshot++
		for _, name := range []string{"plain", "relocated"} {
			root.Post(tables+"/"+name, brokertest.Append("main", snapshot-1, snapshot, snapshot)).Want(http.StatusOK)
		}
	}
}

const purgedManifestList = "snap-to-purge.avro"

// Storage hangs for the release when it reads a manifest list. So it is stopped within the first purge, and before the second.
func storeQueuedPurges(t *testing.T, old *installation) check {
	const tables = "lake/namespaces/purged/tables"
	root := old.root(t)
	root.CreateNamespace("lake", "purged")
	purgeBegan := make(chan struct{}, 1)
	old.storageProxy.Inject(func(request []byte) testenv.Fault {
		if !bytes.HasPrefix(request, []byte("GET ")) || !bytes.Contains(request, []byte(purgedManifestList)) {
			return testenv.Pass
		}
		select {
		case purgeBegan <- struct{}{}:
		default:
		}
		return testenv.Hang
	})
	var purged []string
	for _, name := range []string{"begun", "waiting"} {
		purged = append(purged, createTableWithFiles(t, root, tables, name, ""))
		root.Delete(tables + "/" + name + "?purgeRequested=true").Want(http.StatusNoContent)
	}
	select {
	case <-purgeBegan:
	case <-time.After(time.Minute):
		require.Fail(t, "the release began no purge")
	}
	neighbour := createTableWithFiles(t, root, tables, "neighbour", "")
	neighboursFiles := wholeBucket(t).list(t, neighbour)
	for _, location := range purged {
		require.Len(t, wholeBucket(t).list(t, location), len(neighboursFiles), "the release must have deleted nothing")
	}

	return func(t *testing.T, _ *installation) {
		files := wholeBucket(t)
		assert.EventuallyWithT(t, func(attempt *assert.CollectT) {
			for _, location := range purged {
				assert.Empty(attempt, files.list(attempt, location))
			}
		}, 90*time.Second, 100*time.Millisecond) // longer than a lease that the release may have kept
		assert.Equal(t, neighboursFiles, files.list(t, neighbour))
	}
}

// createTableWithFiles commits a data file, with its manifest and manifest list, and returns the table's location. With addedFile,
// the manifest names that file instead.
func createTableWithFiles(t *testing.T, root *brokertest.Client, tables, name, addedFile string) string {
	root.Post(tables, brokertest.Table(name)).Want(http.StatusOK)
	location, files := vend(t, root, tables+"/"+name)
	dataPath, manifestPath, listPath := location+"/data/1.parquet", location+"/metadata/m1.avro", location+"/metadata/"+purgedManifestList

	var manifest, list bytes.Buffer
	id, spec := int64(1), *iceberg.UnpartitionedSpec
	dataFile, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentData, cmp.Or(addedFile, dataPath), iceberg.ParquetFile, nil, nil, nil, 1, 1)
	require.NoError(t, err)
	listed, err := iceberg.WriteManifest(manifestPath, &manifest, 2, spec,
		iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64}), id,
		[]iceberg.ManifestEntry{iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &id, &id, &id, dataFile.Build())})
	require.NoError(t, err)
	require.NoError(t, iceberg.WriteManifestList(2, &list, id, nil, &id, 0, []iceberg.ManifestFile{listed}))
	for path, content := range map[string][]byte{dataPath: nil, manifestPath: manifest.Bytes(), listPath: list.Bytes()} {
		require.NoError(t, files.write(path, content))
	}
	root.Post(tables+"/"+name, fmt.Sprintf(`{"requirements":[],"updates":[{"action":"add-snapshot","snapshot":{"snapshot-id":1,
		"sequence-number":1,"timestamp-ms":%d,"manifest-list":%q,"summary":{"operation":"append"}}},
		{"action":"set-snapshot-ref","ref-name":"main","type":"branch","snapshot-id":1}]}`, time.Now().UnixMilli(), listPath)).Want(http.StatusOK)
	return location
}
