//go:build integration

package storage

import (
	"bytes"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

// checkLostReply drops the answer to a write, so that the retry meets the file that the first attempt made.
func checkLostReply(t *testing.T, config settings.Storage) {
	addr, path, _ := strings.Cut(strings.TrimPrefix(config.Endpoint, "http://"), "/")
	proxy := testenv.StartProxy(t, addr)
	var writes atomic.Int32
	proxy.Inject(func(request []byte) testenv.Fault {
		if bytes.HasPrefix(request, []byte("PUT")) && writes.Add(1) == 1 {
			return testenv.DropReply
		}
		return testenv.Pass
	})
	config.InternalEndpoint = "http://" + proxy.Addr + "/" + path
	require.NoError(t, openStorage(t, config).Create(t.Context(), config.Warehouse+"/lost-reply", []byte("data")))
	assert.Greater(t, writes.Load(), int32(1))
}

func TestIntegrationMinIO(t *testing.T) {
	minio := testenv.StartMinIO(t)
	config := settings.Storage{
		Warehouse: minio.Location("lake"), AllowedLocations: []string{"s3://no-such-bucket"}, Endpoint: minio.Endpoint,
		PathStyleAccess: true, AccessKeyID: minio.AccessKey, SecretAccessKey: settings.Secret(minio.SecretKey),
	}
	files := openStorage(t, config)
	checkFiles(t, files, "s3a://"+minio.Bucket+"/lake", notASCII)
	checkCreateRace(t, files, config.Warehouse+"/race")
	checkLostReply(t, config)
	_, err := files.Read(t.Context(), "s3://no-such-bucket/f")
	require.ErrorIs(t, err, fault.Unavailable)
}

func TestIntegrationAzurite(t *testing.T) {
	azurite := testenv.StartAzurite(t)
	config := settings.Storage{
		Warehouse: "abfss://data@" + azurite.Account + ".dfs.core.windows.net/lake", Endpoint: azurite.Endpoint, AccountKey: settings.Secret(azurite.Key),
	}
	files := openStorage(t, config)
	_, err := files.Read(t.Context(), config.Warehouse+"/f")
	require.ErrorIs(t, err, fault.Unavailable, "the container is missing")

	account, err := AzureService(NewRoutes(&model.CatalogSettings{Storage: &config})[0])
	require.NoError(t, err)
	_, err = account.CreateContainer(t.Context(), "data", nil)
	require.NoError(t, err)
	directory := &blockblob.UploadBufferOptions{Metadata: map[string]*string{"hdi_isfolder": new("true")}}
	_, err = account.NewContainerClient("data").NewBlockBlobClient("lake/orders").UploadBuffer(t.Context(), nil, directory)
	require.NoError(t, err)

	checkFiles(t, files, config.Warehouse, notASCII)
	checkCreateRace(t, files, config.Warehouse+"/race")
	checkLostReply(t, config)
}

func TestIntegrationGCS(t *testing.T) {
	gcs := testenv.StartGCS(t)
	warehouse := "gs://" + gcs.Bucket + "/lake"
	checkFiles(t, openStorage(t, settings.Storage{Warehouse: warehouse, Endpoint: gcs.Endpoint, Anonymous: true}), warehouse)
}
