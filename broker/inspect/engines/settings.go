package engines

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/location"
	"icebroker/internal/settings"
)

const (
	icebergVersion = "1.12.0"
	realmHeader    = "Polaris-Realm"
	delegationKey  = "header.X-Iceberg-Access-Delegation"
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
	if t.PlanOnServer {
		properties["scan-planning-mode"] = "server"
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
