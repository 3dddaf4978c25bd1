package testenv

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Unity is Unity Catalog's own server with one catalog, "lake", on local files. It wants no credentials.
type Unity struct {
	*Process
	Origin string // http://host:port
	API    string // Unity's own, with Iceberg's under /iceberg
	// External is a folder in which a create may name its table's location.
	External string
}

// SharedUnity returns the test binary's Unity Catalog.
var SharedUnity = Shared(StartUnity)

// StartUnity starts Unity Catalog with its database in memory.
func StartUnity(t T) *Unity {
	t.Helper()
	port, dir := FreePort(t), TempDir(t)
	u := &Unity{Origin: "http://" + Loopback(port), External: TempDir(t)}
	u.API = u.Origin + "/api/2.1/unity-catalog"
	must(t, os.MkdirAll(filepath.Join(dir, "etc", "conf"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "etc", "conf", "server.properties"), []byte(strings.Join([]string{
		"server.env=dev", "server.authorization=disable", "server.iceberg-table.enabled=true", "server.managed-table.enabled=true",
		"storage-root.tables=file://" + TempDir(t), "server.external-local-roots=" + u.External,
		"server.storage-cleanup.initial-delay=PT1S", "server.storage-cleanup.poll-interval=PT1S",
	}, "\n")), 0o600))
	u.Process = Command{
		Name: "unity", Dir: dir, Ready: Answering(u.API + "/catalogs"),
		Args: append(JVM(Installed(t, "unity", "jars", "*")), Root("testdata", "java", "UnityServer.java"), port),
	}.Start(t)
	response, err := http.Post(u.API+"/catalogs", "application/json", strings.NewReader(`{"name":"lake"}`))
	must(t, err)
	must(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatalf("unity would not create a catalog: %s", response.Status)
	}
	return u
}
