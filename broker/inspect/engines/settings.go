package engines

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
)

const (
	icebergVersion = "1.12.0"
	realmHeader    = "Polaris-Realm"
	delegationKey  = "header.X-Iceberg-Access-Delegation"
)

// The first releases of Trino with each feature. Trino refuses a property that it does not know.
const (
	trinoVends         = 439
	trinoDropsHadoop   = 458
	trinoNests         = 465
	trinoSendsHeaders  = 481
	trinoLatestVersion = 1 << 30
)

// restProperties are those of Iceberg's Java and Python clients.
func (t Target) restProperties() map[string]string {
	properties := map[string]string{
		"type": "rest", "uri": t.uri(), "warehouse": t.Name,
		"credential": t.ClientID + ":" + t.ClientSecret, "oauth2-server-uri": t.tokenURI(),
	}
	if t.vends() {
		properties[delegationKey] = "vended-credentials"
	} else if t.hasProvider(settings.ProviderSign) {
		properties[delegationKey] = "remote-signing"
	}
	if t.Realm != "" {
		properties["header."+realmHeader] = t.Realm
	}
	return properties
}

// bundles names Iceberg's jars for the clouds in use.
func (t Target) bundles() (artifacts []string) {
	for bundle, schemes := range map[string][]string{
		"iceberg-aws-bundle": {location.S3, ""}, "iceberg-gcp-bundle": {location.GCS}, "iceberg-azure-bundle": {location.Azure},
	} {
		if len(t.storesOn(schemes...)) > 0 {
			artifacts = append(artifacts, bundle)
		}
	}
	slices.Sort(artifacts)
	return artifacts
}

func (t Target) spark() *Settings {
	prefix := "spark.sql.catalog." + t.Alias
	s := &Settings{Properties: map[string]string{
		prefix:                 "org.apache.iceberg.spark.SparkCatalog",
		"spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
	}}
	for key, value := range t.restProperties() {
		s.Properties[prefix+"."+key] = value
	}
	for _, artifact := range append([]string{"iceberg-spark-runtime-4.1_2.13"}, t.bundles()...) {
		s.Packages = append(s.Packages, "org.apache.iceberg:"+artifact+":"+icebergVersion)
	}
	s.Notes = append([]string{"For Spark 4.1: add to conf/spark-defaults.conf, or save and pass with --properties-file."}, t.storageNotes(true)...)
	s.Text = comments("#", s.Notes) + "spark.jars.packages=" + strings.Join(s.Packages, ",") + "\n" + javaProperties(s.Properties)
	return s
}

func (t Target) flink() *Settings {
	s := &Settings{Properties: t.restProperties()}
	s.Properties["type"], s.Properties["catalog-type"] = "iceberg", "rest"
	var options []string
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		options = append(options, sqlText(key)+" = "+sqlText(s.Properties[key]))
	}
	jars := strings.Join(append([]string{"iceberg-flink-runtime"}, t.bundles()...), ", ")
	s.Notes = append([]string{"Flink needs " + jars + " and Hadoop's client on its class path."}, t.storageNotes(true)...)
	s.Text = comments("--", s.Notes)
	s.addStatement("CREATE CATALOG `"+t.Alias+"` WITH", options)
	return s
}

func (t Target) pyiceberg() *Settings {
	s := &Settings{Properties: t.restProperties(), Notes: t.storageNotes(true)}
	if t.hasProvider(settings.ProviderSign) {
		s.Properties["py-io-impl"] = "pyiceberg.io.fsspec.FsspecFileIO"
		s.Notes = append(s.Notes, "Remote signing needs pyiceberg[s3fs].")
	}
	if s.Properties[delegationKey] == "" && t.hasProvider("") {
		s.Properties[delegationKey] = "none" // it asks for credentials unless told otherwise
	}
	// An object of JSON strings is a Python dict too.
	arguments, _ := json.Marshal(s.Properties, settings.JSONOptions, jsontext.WithIndent("    "))
	s.Text = comments("#", s.Notes) + fmt.Sprintf("from pyiceberg.catalog import load_catalog\n\ncatalog = load_catalog(%q, **%s)\n", t.Alias, arguments)
	return s
}

func (t Target) duckdb() *Settings {
	tokenURI := t.tokenURI()
	if t.Realm != "" {
		tokenURI = t.URL + "/api/icebroker/v1/realms/" + t.Realm + "/tokens" // its token request has no extra headers
	}
	s := &Settings{Notes: t.storageNotes(false), Properties: map[string]string{
		"client_id": t.ClientID, "client_secret": t.ClientSecret, "oauth2_server_uri": tokenURI, "endpoint": t.uri(), "warehouse": t.Name,
	}}
	secret := []string{
		"TYPE iceberg", "CLIENT_ID " + sqlText(t.ClientID), "CLIENT_SECRET " + sqlText(t.ClientSecret), "OAUTH2_SERVER_URI " + sqlText(tokenURI),
	}
	if t.Realm != "" {
		secret = append(secret, "EXTRA_HTTP_HEADERS MAP {"+sqlText(realmHeader)+": "+sqlText(t.Realm)+"}")
	}
	secretName := "icebroker_" + strings.ToLower(t.Alias)
	attach := []string{"TYPE iceberg", "SECRET " + secretName, "ENDPOINT " + sqlText(t.uri())}
	if !t.vends() {
		attach = append(attach, "ACCESS_DELEGATION_MODE 'none'")
	}
	if t.Mounts {
		attach = append(attach, "SUPPORT_NESTED_NAMESPACES true")
		s.Notes = append(s.Notes, `A nested namespace is one quoted schema, as in "`+t.Alias+`"."mount.db".table.`)
	}
	s.Text = comments("--", s.Notes)
	s.addStatement("CREATE OR REPLACE SECRET "+secretName, secret)
	s.addStatement("ATTACH "+sqlText(t.Name)+` AS "`+t.Alias+`"`, attach)
	return s
}

func (t Target) trino() (*Settings, error) {
	const rest = "iceberg.rest-catalog."
	version := cmp.Or(t.TrinoVersion, trinoLatestVersion)
	s := &Settings{Properties: t.trinoStorage(version), Notes: []string{"Save as etc/catalog/" + strings.ToLower(t.Alias) + ".properties."}}
	maps.Copy(s.Properties, map[string]string{
		"connector.name": "iceberg", "iceberg.catalog.type": "rest", rest + "uri": t.uri(), rest + "warehouse": t.Name,
		rest + "security": "OAUTH2", rest + "oauth2.credential": t.ClientID + ":" + t.ClientSecret,
	})
	feature := func(wanted bool, since int, key, value, what, otherwise string) {
		if wanted && version >= since {
			s.Properties[rest+key] = value
			s.Notes = append(s.Notes, fmt.Sprintf("%s: %s needs Trino %d or later.", what, rest+key, since))
		} else if wanted {
			s.Notes = append(s.Notes, fmt.Sprintf("%s need Trino %d or later: %s.", what, since, otherwise))
		}
	}
	feature(t.vends(), trinoVends, "vended-credentials-enabled", "true", "Vended credentials", "add Trino's own storage keys")
	feature(t.Mounts, trinoNests, "nested-namespace-enabled", "true", "Nested namespaces", "only tables directly in a mount are reachable")
	feature(t.Realm != "", trinoSendsHeaders, "http-headers", realmHeader+": "+t.Realm, "Realms", "")
	switch {
	case t.Realm != "" && version < trinoSendsHeaders:
		return nil, fault.BadRequest.New("Trino can name a realm from release %d on", trinoSendsHeaders)
	case strings.Contains(t.ClientID+t.ClientSecret+t.Name, "${"):
		return nil, fault.BadRequest.New("Trino would read the ${ in this credential or catalog name as a reference to a variable")
	}
	s.Notes = append(s.Notes, t.storageNotes(false)...)
	if stores := t.storesOn(location.S3); slices.ContainsFunc(stores, func(s Store) bool { return s.Endpoint != stores[0].Endpoint }) {
		s.Notes = append(s.Notes, "A Trino catalog reaches one S3 endpoint, and this catalog has several: connect to the others' catalogs separately.")
	}
	s.Text = comments("#", s.Notes) + javaProperties(s.Properties)
	return s, nil
}

// trinoStorage repeats what other engines learn from the broker. Every release accepts the fs.native-* names.
func (t Target) trinoStorage(version int) map[string]string {
	properties := map[string]string{}
	if stores := append(t.storesOn(location.S3), t.storesOn("")...); len(stores) > 0 {
		properties["fs.native-s3.enabled"], properties["s3.endpoint"], properties["s3.region"] = "true", stores[0].Endpoint, stores[0].Region
		if stores[0].PathStyle {
			properties["s3.path-style-access"] = "true"
		}
	}
	if len(t.storesOn(location.GCS)) > 0 {
		properties["fs.native-gcs.enabled"] = "true"
	}
	if len(t.storesOn(location.Azure)) > 0 {
		properties["fs.native-azure.enabled"] = "true"
	}
	if len(t.storesOn(location.HDFS, location.File)) > 0 {
		properties["fs.hadoop.enabled"] = "true"
	} else if version < trinoDropsHadoop {
		properties["fs.hadoop.enabled"] = "false"
	}
	maps.DeleteFunc(properties, func(_, value string) bool { return value == "" })
	return properties
}

func (s *Settings) addStatement(head string, options []string) {
	s.SQL = append(s.SQL, head+" ("+strings.Join(options, ", ")+")")
	s.Text += head + " (\n  " + strings.Join(options, ",\n  ") + "\n);\n"
}

func sqlText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// comments takes notes that hold no text of a user's but a plain alias.
func comments(marker string, notes []string) (text string) {
	for _, note := range notes {
		text += marker + " " + note + "\n"
	}
	return text
}

// javaProperties escapes all but plain ASCII, which reads alike in every encoding that Java assumes.
func javaProperties(properties map[string]string) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		text.WriteString(key + "=")
		for i, unit := range utf16.Encode([]rune(properties[key])) {
			if unit < ' ' || unit > '~' || unit == '\\' || unit == ' ' && i == 0 {
				fmt.Fprintf(&text, `\u%04x`, unit)
			} else {
				text.WriteByte(byte(unit))
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}
