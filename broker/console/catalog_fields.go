package console

import (
	"slices"
	"strings"

	"icebroker/backends/registry"
	"icebroker/internal/location"
	"icebroker/internal/settings"
)

// section is a group of the catalog form's fields. A field's name is the path of its setting, unless it starts with
// one of formOnly.
type section struct {
	Title, Hint string
	// Folded sections are closed until they hold a value or an error.
	Folded bool
	Fields []field
}

// formOnly are the fields that decide which others apply, or that are read in a way of their own.
var formOnly = []string{"name", "backend", "cloud", "mount", "header"}

const (
	upstream = "upstream"
	onS3     = "cloud=" + location.S3
	onGCS    = "cloud=" + location.GCS
	onAzure  = "cloud=" + location.Azure
	onOSS    = "cloud=" + location.OSS
	onHDFS   = "cloud=" + location.HDFS
	inCloud  = onS3 + "," + location.GCS + "," + location.Azure + "," + location.OSS
	auth     = "connection.auth."
	vending  = "storage.vending."
)

// The conditions that hold for several types of catalog.
var (
	federated           = backendWhere(func(*settings.Connection) bool { return true })
	withOwnStorage      = backendWhere((*settings.Connection).NeedsStorage) + ",native"
	withTables          = federated + ",native"
	withUpstreamStorage = backendWhere((*settings.Connection).VendsCredentials)
)

// backendWhere returns the condition that the chosen backend is one of the connection types that pass a test.
func backendWhere(passes func(*settings.Connection) bool) string {
	names := slices.DeleteFunc(settings.ConnectionTypes(), func(name string) bool { return !passes(&settings.Connection{Type: name}) })
	return "backend=" + strings.Join(names, ",")
}

func identitySections() []section {
	backend := input(cards, "backend", "Backend", "")
	for _, backendType := range registry.Types {
		backend.Options = append(backend.Options, option{backendType.Name, backendType.Label, backendType.Summary})
	}
	name := input(text, "name", "Name", "analytics").About("Engines use it as the warehouse.").Needed()
	return []section{{Title: "Catalog", Hint: "Where its tables are listed. That system stays the source of truth.", Fields: []field{name, backend}}}
}

func connectionSections() []section {
	return []section{{Title: "Connection", Hint: "How the broker reaches the upstream, and who it is there.", Fields: slices.Concat(
		when("backend=hive",
			input(text, "connection.uri", "Metastore URI", "thrift://metastore:9083").About("Separate several with commas."),
			oneOf(auth+"type", "Authentication", "", "None", "plain", "User and password", "kerberos", "Kerberos", "bearer", "Bearer token, over HTTP")),
		when("backend=rest",
			input(text, "connection.uri", "Catalog URI", "https://catalog.example.com/api/catalog"),
			input(text, "connection.remote-catalog", "Remote catalog", "").About("The upstream's warehouse, if it has several."),
			restAuthType()),
		when("backend=glue",
			input(text, "connection.remote-catalog", "AWS account", "111122223333").About("Only if the catalog is another account's."),
			oneOf(auth+"type", "Authentication", "sigv4", "AWS SigV4")),
		when("backend=jdbc",
			input(text, "connection.uri", "Database URI", "postgres://db:5432/iceberg").About("Or mysql://. Java's jdbc: prefix is accepted."),
			input(text, "connection.remote-catalog", "Catalog name", "prod").About("As in the column catalog_name of iceberg_tables."),
			oneOf(auth+"type", "Authentication", "plain", "User and password")),
		authFields(),
		when(federated, input(checkbox, "connection.read-only", "Read-only", "").About("Refuse every change through the broker.")),
	)}, {Title: "More connection settings", Folded: true, Fields: slices.Concat(
		when(federated, input(duration, "connection.timeout", "Timeout", "30s"), input(number, "connection.max-concurrency", "Most calls at once", "64")),
		when("backend=hive",
			input(text, "connection.remote-catalog", "Hive catalog", "").About("A named catalog of Hive 3 or later."),
			oneOf("connection.transport", "Transport", "", "By the URI", "buffered", "Buffered", "framed", "Framed", "http", "HTTP"),
			input(text, "connection.act-as", "Act as user", ""), input(text, "connection.hive-site", "hive-site.xml on the server", ""),
			input(duration, "connection.lock-timeout", "Longest wait for a lock", "15s"),
			input(checkbox, "connection.lock-free", "Commit without locks", "").About("Safe only if every other writer is lock-free too.")),
		when("backend=rest",
			input(text, "connection.prefix", "Prefix", "").About("Only if the upstream does not announce one."),
			input(text, "connection.proxy.uri", "Proxy", "http://proxy:3128"),
			input(text, "connection.proxy.user", "Proxy user", ""), input(secret, "connection.proxy.password", "Proxy password", "")),
		when("backend=glue", input(text, "connection.uri", "Endpoint", "").About("Only if it is not the region's usual one.")),
		tlsFields("backend=hive,rest,glue,jdbc", "connection.tls", "Thrift over TLS, a private authority or a client certificate."),
	)}, {
		Title: "Identity for readers", Folded: true,
		Hint:   "A second identity that may only read at the upstream. Callers who may only read get its storage credentials.",
		Fields: moved(append(when("backend=rest", restAuthType()), authFields()...), auth, "connection.reader-auth."),
	}}
}

func tlsFields(condition, group, hint string) []field {
	return append(when(condition, input(toggle, group, "TLS settings", "").About(hint)), when(group+"=on",
		input(area, group+".ca", "Certificate authorities (PEM)", ""), input(area, group+".certificate", "Client certificate (PEM)", ""),
		input(secretArea, group+".key", "Client key (PEM)", ""), input(text, group+".server-name", "Server name", ""))...)
}

func restAuthType() field {
	return oneOf(auth+"type", "Authentication", "", "None", "oauth2", "OAuth2 client", "bearer", "Bearer token", "sigv4", "AWS SigV4", "google", "Google")
}

func authFields() []field {
	return slices.Concat(
		when(auth+"type=plain", input(text, auth+"user", "User", ""), input(secret, auth+"password", "Password", "")),
		when(auth+"type=kerberos", kerberosFields(auth, "hive/_HOST@EXAMPLE.COM")...),
		when(auth+"type=bearer", input(secret, auth+"token", "Token", "")),
		when(auth+"type=oauth2",
			input(text, auth+"client-id", "Client ID", ""), input(secret, auth+"client-secret", "Client secret", ""),
			input(text, auth+"token-uri", "Token URI", "").About("By default, the catalog's own."),
			input(text, auth+"audience", "Audience", "").About("The API's identifier, which Auth0 asks for.")),
		when(auth+"type=google", input(secretArea, auth+"service-account-key", "Service account key (JSON)", "")),
		when(auth+"type=oauth2,google", input(list, auth+"scopes", "Scopes", "").About("One a line. Polaris wants PRINCIPAL_ROLE:ALL.")),
		when(auth+"type=sigv4",
			input(text, auth+"signing-region", "Signing region", "us-east-1"), input(text, auth+"signing-name", "Signing name", "glue"),
			input(text, auth+"access-key-id", "Access key ID", ""), input(secret, auth+"secret-access-key", "Secret access key", ""),
			input(text, auth+"role-arn", "Role to assume", ""), input(text, auth+"external-id", "External ID", ""),
			input(text, auth+"role-session-name", "Role session name", "icebroker"), input(text, auth+"sts-endpoint", "STS endpoint", ""),
			input(area, auth+"session-policy", "Session policy (JSON)", "")),
	)
}

func kerberosFields(prefix, service string) []field {
	return []field{
		input(text, prefix+"principal", "Kerberos principal", "icebroker@EXAMPLE.COM"), input(text, prefix+"keytab", "Keytab on the server", ""),
		input(text, prefix+"service-principal", "Service principal", service), input(text, prefix+"krb5-conf", "krb5.conf on the server", "/etc/krb5.conf"),
		oneOf(prefix+"protection", "Least protection", "", "Default", "authentication", "Authentication", "integrity", "Integrity", "privacy", "Privacy"),
	}
}

func storageSections() []section {
	clouds := []string{
		location.S3, "S3, MinIO or R2", location.GCS, "Google Cloud Storage", location.Azure, "Azure Data Lake Storage",
		location.OSS, "Alibaba OSS", location.HDFS, "HDFS", location.File, "Local files",
	}
	warehouse := func(cloud, example string) []field {
		return when("cloud="+cloud, input(text, "storage.warehouse", "Warehouse", example).About("New tables go beneath it."))
	}
	return []section{{Title: "Storage", Hint: "Where the tables' files are, and the broker's own keys to them.", Fields: slices.Concat(
		when(withOwnStorage, oneOf("cloud", "Storage type", clouds...)),
		when(withUpstreamStorage, oneOf("cloud", "Storage type", append([]string{upstream, "Left to the upstream"}, clouds...)...)),
		warehouse(location.S3, "s3://bucket/warehouse"), warehouse(location.GCS, "gs://bucket/warehouse"),
		warehouse(location.Azure, "abfss://container@account.dfs.core.windows.net/warehouse"), warehouse(location.OSS, "oss://bucket/warehouse"),
		warehouse(location.HDFS, "hdfs://namenode:8020/warehouse"), warehouse(location.File, "file:///srv/lake"),
		when(inCloud, input(text, "storage.endpoint", "Endpoint", "").About("Only if it is not the cloud's usual one.")),
		when(onS3+","+location.OSS,
			input(text, "storage.region", "Region", ""),
			input(text, "storage.access-key-id", "Access key ID", "").About("Empty: the server's own cloud identity."),
			input(secret, "storage.secret-access-key", "Secret access key", "")),
		when(onS3, input(checkbox, "storage.path-style-access", "Path-style access", "").About("MinIO and most other S3-compatible stores need it.")),
		when(onGCS,
			input(text, "storage.project-id", "Project ID", ""), input(text, "storage.service-account", "Service account to impersonate", ""),
			input(secretArea, "storage.service-account-key", "Service account key (JSON)", "").About("Empty: the server's own cloud identity.")),
		when(onAzure,
			input(text, "storage.tenant-id", "Tenant ID", ""), input(text, "storage.client-id", "Client ID", ""),
			input(secret, "storage.client-secret", "Client secret", ""),
			input(secret, "storage.account-key", "Account key", "").About("In place of a client ID and secret.")),
		when(onHDFS, input(text, "storage.hdfs.user", "User", "icebroker"), input(text, "storage.hdfs.conf-dir", "Hadoop configuration on the server", "")),
	)}, {Title: "More storage settings", Folded: true, Fields: slices.Concat(
		when(inCloud+","+location.HDFS+","+location.File,
			input(list, "storage.allowed-locations", "Other allowed locations", "").About("One a line. Tables elsewhere are refused.")),
		when(inCloud, input(text, "storage.internal-endpoint", "Internal endpoint", "").About("The broker's own way to the store. Engines never see it.")),
		when(onS3, input(text, "storage.kms-key", "KMS key ARN", ""), input(list, "storage.allowed-kms-keys", "Other KMS keys", "").About("One ARN a line.")),
		when(onGCS, input(checkbox, "storage.anonymous", "Send no credentials", "").About("For an emulator.")),
		when(onAzure, input(text, "storage.authority-host", "Authority host", "").About("Only in a sovereign cloud.")),
		when(onHDFS,
			input(namedLists, "storage.hdfs.name-services", "Name services", "").About("One a line, as in prod = nn1:8020, nn2:8020."),
			input(checkbox, "storage.hdfs.use-datanode-hostname", "Reach data nodes by name", "")),
		when(onHDFS, kerberosFields("storage.hdfs.kerberos.", "nn/_HOST@EXAMPLE.COM")...),
		tlsFields(inCloud, "storage.tls", "For an endpoint with a private authority."),
	)}, vendingSection()}
}

func vendingSection() section {
	provider := func(condition string, own ...string) []field {
		return when(condition, oneOf(vending+"provider", "Provider", slices.Concat([]string{"", "Not set"}, own,
			[]string{"relay", "Relay a REST upstream's", "none", "None: engines bring their own"})...))
	}
	return section{Title: "Credentials for engines", Hint: "Each opens one table, at the caller's level, for a short time.", Fields: slices.Concat(
		provider(onS3, "sts", "STS (AWS, MinIO, Ceph)", "sign", "Remote signing", "r2", "Cloudflare R2"),
		provider(onGCS, "gcs", "Downscoped Google tokens"), provider(onAzure, "azure", "Shared access signatures"),
		provider(onOSS, "oss", "Alibaba STS"), provider("cloud="+upstream+","+location.HDFS+","+location.File),
		when(vending+"provider=sts,oss",
			input(text, vending+"role-arn", "Role ARN", "").About("MinIO needs none."), input(text, vending+"external-id", "External ID", ""),
			input(text, vending+"endpoint", "STS endpoint", "").About("Only if it is not the usual one.")),
		when(vending+"provider=r2",
			input(text, vending+"account-id", "Account ID", ""), input(text, vending+"jurisdiction", "Jurisdiction", "")),
		when(vending+"provider=sts,oss,r2,azure", input(duration, vending+"lifetime", "Lifetime", "1h")),
	)}
}
