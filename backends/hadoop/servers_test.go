//go:build integration

package hadoop

import (
	"fmt"
	"os"
	"testing"

	"icebroker/backends"
	"icebroker/backends/backendtest"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func onHDFS(t *testing.T) settings.Storage {
	return settings.Storage{Warehouse: "hdfs://" + testenv.SharedHDFS(t).NameNodes[0] + "/warehouse"}
}

func TestIntegrationConformanceOnHDFS(t *testing.T) {
	backendtest.Run(t, connect(t, onHDFS(t)).Backend, lacks...)
}

func TestIntegrationAppendsBesideJava(t *testing.T) {
	config := onHDFS(t)
	b := connect(t, config)
	b.NoError(b.makeNamespace("db"))
	b.NoError(b.create(id("db", "t"), ""))
	java := testenv.Java(t, "java/Appender.java", fmt.Sprintf(`{"type":"hadoop","warehouse":%q}`, config.Warehouse)).Dialog(t)
	backendtest.RunBeside(t, b.Backend, id("db", "t"), func() ([]string, error) { return java.Ask("db.t") })
}

func TestIntegrationReadOnlyOnS3(t *testing.T) {
	_, disk := local(t)
	s3 := testenv.StartMinIO(t)
	b := connect(t, settings.Storage{
		Warehouse: s3.Location("wh"), Endpoint: s3.Endpoint, Region: s3.Region, PathStyleAccess: true,
		AccessKeyID: s3.AccessKey, SecretAccessKey: settings.Secret(s3.SecretKey),
	})
	content, err := os.ReadFile(disk + "/db/t/metadata/v1.metadata.json")
	b.NoError(err)
	for name, content := range map[string][]byte{"v1.metadata.json": content, "v2.metadata.json": content, "version-hint.text": []byte("1")} {
		b.NoError(b.files.Create(b.ctx, s3.Location("wh/db/t/metadata/"+name), content))
	}
	b.NoError(b.files.Create(b.ctx, s3.Location("wh/db/u/metadata/version-hint.text"), nil))

	namespaces, err := b.ListNamespaces(b.ctx, nil, backends.Page{})
	b.NoError(err)
	tables, err := b.List(b.ctx, table, model.Namespace{"db"}, backends.Page{})
	b.NoError(err)
	b.Equal([][]string{{"db"}, {"t", "u"}}, [][]string{namespaces.Names, tables.Names})
	b.ErrorIs(b.Exists(b.ctx, table, id("db", "absent")), fault.NoSuchTable)
	for _, err := range []error{b.set("k", "v"), b.create(id("db", "new"), ""), b.makeNamespace("new"), b.Drop(b.ctx, table, id("db", "t"), true)} {
		b.ErrorContains(err, "read-only")
	}
	file, _ := b.state()
	b.Equal("v2.metadata.json", file)
	capabilities, err := b.Capabilities(b.ctx)
	b.NoError(err)
	b.True(capabilities.Endpoints.Has(backends.EndpointLoadTable))
	b.False(capabilities.Endpoints.Has(backends.EndpointCommitTable))
}
