package testenv

// Nessie is a Nessie server that keeps its commits in memory. It wants no credentials, vends none, and signs on request.
type Nessie struct {
	*Process
	Origin string // http://host:port; the Iceberg API is under /iceberg, and Nessie's own under /api/v2
}

// SharedNessie returns the test binary's Nessie.
var SharedNessie = Shared(func(t T) *Nessie { return StartNessie(t, SharedMinIO(t).S3) })

// StartNessie starts Nessie with its default warehouse at the path "nessie" of the bucket.
func StartNessie(t T, s3 S3) *Nessie {
	t.Helper()
	port := FreePort(t)
	n := &Nessie{Origin: "http://" + Loopback(port)}
	args := JVM(Installed(t, "nessie", "jars", "*"))
	args[0] = Installed(t, "nessie", "env", "bin", "java")
	const store = "-Dnessie.catalog.service.s3.default-options."
	n.Process = Command{Name: "nessie", Ready: Answering(n.Origin + "/iceberg/v1/config"), Args: append(args,
		"-Dquarkus.http.host=127.0.0.1", "-Dquarkus.http.port="+port,
		"-Dquarkus.management.host=127.0.0.1", "-Dquarkus.management.port="+FreePort(t),
		"-Dquarkus.otel.sdk.disabled=true",
		"-Dnessie.catalog.default-warehouse=lake", "-Dnessie.catalog.warehouses.lake.location="+s3.Location("nessie"),
		store+"endpoint="+s3.Endpoint, store+"region="+s3.Region, store+"path-style-access=true",
		store+"access-key=urn:nessie-secret:quarkus:keys", "-Dkeys.name="+s3.AccessKey, "-Dkeys.secret="+s3.SecretKey,
		"io.quarkus.runner.GeneratedMain",
	)}.Start(t)
	return n
}
