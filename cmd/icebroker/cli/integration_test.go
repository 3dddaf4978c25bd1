//go:build integration

package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

func TestIntegrationScripts(t *testing.T) {
	metastore, minio := testenv.StartMetastore(t), testenv.StartMinIO(t)
	readOnly := testenv.StartProxy(t, strings.TrimPrefix(minio.Endpoint, "http://"))
	readOnly.Inject(func(request []byte) testenv.Fault {
		if bytes.HasPrefix(request, []byte("PUT ")) || bytes.HasPrefix(request, []byte("DELETE ")) {
			t.Errorf("a read-only catalog was written to: %.80s", request)
		}
		return testenv.Pass
	})
	files := storage.Open(&model.CatalogSettings{Storage: &settings.Storage{
		Warehouse: minio.Location("cli"), Endpoint: minio.Endpoint, PathStyleAccess: true,
		AccessKeyID: minio.AccessKey, SecretAccessKey: settings.Secret(minio.SecretKey),
	}})
	params := scripts(t, "testdata/integration", "METASTORE="+metastore.URI, "S3_ENDPOINT="+minio.Endpoint,
		"S3_READ_ONLY=http://"+readOnly.Addr, "S3_KEY="+minio.AccessKey, "S3_SECRET="+minio.SecretKey)
	params.Cmds["no-probes"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		entries, err := files.List(t.Context(), minio.Location("cli/hive"))
		ts.Check(err)
		if len(entries) != 2 {
			ts.Fatalf("the warehouse should hold only its two databases: %v", entries)
		}
	}
	testscript.Run(t, params)
}
