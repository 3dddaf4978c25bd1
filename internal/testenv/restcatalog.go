package testenv

// RESTCatalog is Iceberg's reference REST server over a JDBC catalog with views. It wants no
// credentials, has no prefix, and announces "%2E" as its namespace separator.
type RESTCatalog struct {
	*Process
	Addr      string // host:port
	URI       string // without /v1
	Warehouse string
}

// SharedRESTCatalog returns the test binary's reference server on local files.
var SharedRESTCatalog = Shared(StartRESTCatalog)

// StartRESTCatalog starts the reference server with its warehouse on local files.
func StartRESTCatalog(t T) *RESTCatalog {
	t.Helper()
	return startRESTCatalog(t, "file://"+TempDir(t), nil)
}

// StartRESTCatalogOn starts the reference server with its warehouse at a path of the bucket.
func StartRESTCatalogOn(t T, s3 S3, path string) *RESTCatalog {
	t.Helper()
	return startRESTCatalog(t, s3.Location(path), onBucket(s3))
}

// StartRESTCatalogIn is StartRESTCatalogOn with the catalog's tables in a database, in place of SQLite.
func StartRESTCatalogIn(t T, database JDBCDatabase, s3 S3, path string) *RESTCatalog {
	t.Helper()
	properties := onBucket(s3)
	properties["uri"], properties["jdbc.user"] = database.URI(), database.User
	return startRESTCatalog(t, s3.Location(path), properties, Installed(t, "jdbc", "jars", "*"))
}

func onBucket(s3 S3) map[string]string {
	properties := s3.Properties()
	properties["io-impl"] = "org.apache.iceberg.aws.s3.S3FileIO"
	properties["unique-table-location"] = "true"
	return properties
}

func startRESTCatalog(t T, warehouse string, properties map[string]string, drivers ...string) *RESTCatalog {
	t.Helper()
	port := FreePort(t)
	r := &RESTCatalog{Addr: Loopback(port), URI: "http://" + Loopback(port), Warehouse: warehouse}
	command := javaWith(t, drivers, "java/RestServer.java", port, "warehouse="+warehouse)
	for key, value := range properties {
		command.Args = append(command.Args, key+"="+value)
	}
	command.Ready = Answering(r.URI + "/v1/config")
	r.Process = command.Start(t)
	return r
}
