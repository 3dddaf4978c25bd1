package testenv

import "encoding/json"

// JavaCatalog holds the properties of one of Iceberg's own catalogs, which is named "test".
type JavaCatalog map[string]string

var sharedCatalogCalls = Shared(func(t T) *Dialog {
	jvm := JVM(Installed(t, "jdbc", "jars", "*"), Installed(t, "iceberg", "jars", "*"), Installed(t, "spark", "jars", "*"))
	return Command{
		Name: "CatalogCalls", Args: append(jvm, Root("testdata", "java", "CatalogCalls.java")),
		Env: append(GlueKeys(), "AWS_REGION="+GlueRegion),
	}.Dialog(t)
})

// Call makes one of the calls of testdata/java/CatalogCalls.java, in a JVM that the test binary shares.
func (c JavaCatalog) Call(t T, call, name string) ([]string, error) {
	t.Helper()
	request, err := json.Marshal(map[string]any{"properties": c, "call": call, "name": name})
	must(t, err)
	return sharedCatalogCalls(t).Ask(string(request))
}
