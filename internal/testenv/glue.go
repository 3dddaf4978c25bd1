package testenv

// Glue is moto's emulator of the Glue Data Catalog, with the additions of testdata/python/glue_server.py. It checks no
// signature, and has a separate catalog for each region.
type Glue struct {
	*Process
	Addr     string // host:port
	Endpoint string // http://host:port
}

// SharedGlue returns the test binary's emulator.
var SharedGlue = Shared(StartGlue)

// StartGlue starts the emulator.
func StartGlue(t T) *Glue {
	t.Helper()
	port := FreePort(t)
	g := &Glue{Addr: Loopback(port), Endpoint: "http://" + Loopback(port)}
	g.Process = Command{
		Name: "moto", Args: []string{Installed(t, "moto", "env", "bin", "python"), Root("testdata", "python", "glue_server.py"), port},
		Ready: Listening(g.Addr),
	}.Start(t)
	return g
}

// GlueRegion is the region in which the tests use the emulator.
const GlueRegion = "us-east-1"

// GlueKeys returns the environment that gives a program an AWS identity for the emulator.
func GlueKeys() []string { return []string{"AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret"} }

// Java returns Iceberg's GlueCatalog, with a warehouse on local disk.
func (g *Glue) Java(warehouse string) JavaCatalog {
	return JavaCatalog{"type": "glue", "glue.endpoint": g.Endpoint, "warehouse": warehouse, "io-impl": "org.apache.iceberg.hadoop.HadoopFileIO"}
}
