package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"icebroker/backends"
	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// The variables that init reads, and that its file refers to.
const (
	upstreamSecretVariable   = "UPSTREAM_CLIENT_SECRET"
	upstreamTokenVariable    = "UPSTREAM_TOKEN"
	upstreamPasswordVariable = "UPSTREAM_PASSWORD"
)

var secretVariables = map[string]string{"client-secret": upstreamSecretVariable, "token": upstreamTokenVariable, "password": upstreamPasswordVariable}

// initOptions holds what init was told.
type initOptions struct {
	glueEndpoint     string
	hive, rest, jdbc string
	polaris          string
	polarisRealm     string
	name, output     string
	endpoint, region string
	connection       settings.Connection
	auth             settings.Auth
	asJSON           bool
}

func initCommand() *cobra.Command {
	var s initOptions
	cmd := &cobra.Command{
		Use:     "init {--hive URI | --rest URI | --glue REGION | --jdbc URI | --polaris URI}",
		GroupID: groupFile,
		Short:   "Look at a live catalog, and write a safe starting file for it",
		Long: `Look at a live catalog, and write a safe starting file for it: read-only, with no credential vending, and allowing
only the common prefixes of the locations that its tables use. It needs no broker and changes nothing.
It reads the tables' manifests to find their former directories and those of added files, with the keys in $` + s3KeyVariable + `
and $` + s3SecretVariable + ` or with this machine's cloud identity. Without either, it allows the directories that the upstream names.
A REST catalog's OAuth2 secret is read from $` + upstreamSecretVariable + `, or a bearer token from $` + upstreamTokenVariable + `.
A database's password is read from $` + upstreamPasswordVariable + `.
With --polaris, the file fronts each of a Polaris's catalogs for reading and writing, with its principals, roles and grants.`,
		Example: `  icebroker init --hive thrift://hms:9083
  icebroker init --hive thrift://hms:9083 --s3-endpoint http://minio:9000 --output -
  icebroker init --rest https://catalog.example.com/api/catalog --remote-catalog prod --upstream-client-id broker
  icebroker init --glue eu-west-1
  icebroker init --jdbc postgres://db:5432/iceberg --remote-catalog prod --upstream-user broker
  icebroker init --polaris https://polaris.example.com --upstream-client-id root`,
		Args: func(cmd *cobra.Command, args []string) error {
			if region := s.auth.SigningRegion; cmd.Flags().Changed("glue") && (region == "" || region[0] == '-') {
				return usageError(cmd, errors.New("--glue needs a region, as in --glue eu-west-1"))
			}
			return arguments(0, 0)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.run(cmd.Context(), newPrinter(cmd.OutOrStdout()), newPrinter(cmd.ErrOrStderr()))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.hive, "hive", "", "a Hive Metastore's `URI`")
	flags.StringVar(&s.rest, "rest", "", "an Iceberg REST catalog's `URI`")
	flags.StringVar(&s.auth.SigningRegion, "glue", "", "the AWS `region` of a Glue catalog")
	flags.StringVar(&s.jdbc, "jdbc", "", "the `URI` of a JDBC catalog's database")
	flags.StringVar(&s.polaris, "polaris", "", "an Apache Polaris's `URI`")
	flags.StringVar(&s.polarisRealm, "polaris-realm", "", "its `realm`, if not the default one")
	flags.StringVar(&s.name, "name", "", "the catalog's `name` in the broker (default: the connection's type)")
	flags.StringVarP(&s.output, "output", "o", "icebroker.yaml", "the `file` to write, which must not exist; - for standard output")
	flags.StringVar(&s.connection.RemoteCatalog, "remote-catalog", "", "the upstream's `warehouse`, a named catalog of Hive, Glue's account, or a JDBC catalog's name")
	flags.StringVar(&s.connection.Prefix, "prefix", "", "the `prefix` of a REST catalog that does not announce its own")
	flags.StringVar(&s.connection.HiveSite, "hive-site", "", "a hive-site.xml `file` with the metastore's transport settings")
	flags.StringVar(&s.auth.ClientID, "upstream-client-id", "", "the OAuth2 `client` at a REST catalog")
	flags.StringVar(&s.auth.TokenURI, "token-uri", "", "its OAuth2 token `endpoint`, if not the catalog's own")
	flags.StringSliceVar(&s.auth.Scopes, "scope", nil, "its OAuth2 `scope`, such as PRINCIPAL_ROLE:ALL for Polaris")
	flags.StringVar(&s.auth.RoleARN, "role-arn", "", "an AWS `role` to assume for Glue")
	flags.StringVar(&s.glueEndpoint, "glue-endpoint", "", "Glue's `URL`, if not the region's usual one")
	flags.StringVar(&s.auth.User, "upstream-user", "", "the `user` at a JDBC catalog's database")
	flags.StringVar(&s.auth.Principal, "principal", "", "the broker's Kerberos `principal` at a metastore")
	flags.StringVar(&s.auth.Keytab, "keytab", "", "its keytab `file`")
	flags.StringVar(&s.auth.ServicePrincipal, "service-principal", "", "the metastore's Kerberos `principal`")
	flags.StringVar(&s.endpoint, "s3-endpoint", "", "the `URL` of an S3-compatible store")
	flags.StringVar(&s.region, "s3-region", "", "the S3 `region` (default: Glue's)")
	flags.BoolVar(&s.asJSON, "json", false, "print what was found as JSON")
	cmd.MarkFlagsOneRequired("hive", "rest", "glue", "jdbc", "polaris")
	cmd.MarkFlagsMutuallyExclusive("hive", "rest", "glue", "jdbc", "polaris")
	for _, ofOneCatalog := range []string{"name", "remote-catalog", "prefix", "s3-endpoint", "s3-region"} {
		cmd.MarkFlagsMutuallyExclusive("polaris", ofOneCatalog)
	}
	return cmd
}

func (s *initOptions) run(ctx context.Context, out, status printer) error {
	if _, err := os.Lstat(s.output); err == nil && s.output != "-" {
		return fmt.Errorf("%s exists already; choose another file with --output", s.output)
	}
	if s.polaris != "" {
		return s.runPolaris(ctx, out, status)
	}
	catalog, err := s.catalog()
	if err != nil {
		return err
	}
	found := &survey{files: &surveyFiles{endpoint: s.endpoint, region: cmp.Or(s.region, s.auth.SigningRegion), buckets: map[location.Location]*surveyedBucket{}}}
	stop := status.progress(found.progress)
	err = found.scan(ctx, catalog)
	if stop(); err != nil {
		return s.explainFailure(err)
	}
	text, err := s.file(catalog, found)
	if err != nil {
		return err
	}
	if s.output != "-" {
		if err := writeNew(s.output, text, 0o644); err != nil {
			return err
		}
	}
	for _, skipped := range found.Skipped {
		status.line(yellow, "Skipped %s", skipped)
	}
	if found.Unread > 0 {
		advice := "Run"
		if os.Getenv(s3KeyVariable) == "" {
			advice = fmt.Sprintf("Set %s and %s, or run", s3KeyVariable, s3SecretVariable)
		}
		status.line(yellow, "Could not read the files of %s, which may use further directories (%s). %s `icebroker check %s --tables` later.",
			count(found.Unread, "table"), found.UnreadBecause, advice, catalog.Name)
	}
	switch {
	case s.asJSON:
		return out.json(map[string]any{"file": s.output, "text": text, "found": found})
	case s.output == "-":
		_, err = fmt.Fprint(out, text)
	default:
		out.line(plain, "Found %s in %s, and wrote %s.", count(found.Tables, "table"), count(found.Namespaces, "namespace"), s.output)
		out.line(plain, "Read it, then run `icebroker serve --config %s` and `icebroker check`.", s.output)
	}
	return err
}

// explainFailure adds the cause, which a server would log.
func (s *initOptions) explainFailure(err error) error {
	switch {
	case !errors.Is(err, backends.ErrSignIn):
		return errors.New(fault.InFull(err))
	case s.auth.Password == "":
		return fmt.Errorf("%s\nSet %s to the password of %s", fault.InFull(err), upstreamPasswordVariable, s.auth.User)
	}
	return fmt.Errorf("%s\nCorrect --upstream-user, or the password in %s", fault.InFull(err), upstreamPasswordVariable)
}

// inFlags names each setting by the flag that gave it.
func (s *initOptions) inFlags(problems settings.Problems) settings.Problems {
	flags := map[string]string{"uri": "--" + s.connection.Type, "auth.signing-region": "--glue", "auth.role-arn": "--role-arn", "remote-catalog": "--remote-catalog"}
	if s.connection.Type == settings.ConnectionGlue {
		flags["uri"] = "--glue-endpoint"
	} else if s.polaris != "" {
		flags["uri"] = "--polaris"
	}
	for i, problem := range problems {
		if flag := flags[strings.Join(problem.Path, ".")]; flag != "" {
			problems[i].Path = []string{flag}
		}
	}
	return problems
}

func (s *initOptions) catalog() (*model.Catalog, error) {
	connection, auth := &s.connection, &s.auth
	connection.Type, connection.URI, connection.ReadOnly = settings.ConnectionREST, s.rest, true
	switch secret, token := os.Getenv(upstreamSecretVariable), os.Getenv(upstreamTokenVariable); {
	case s.hive != "":
		connection.Type, connection.URI = settings.ConnectionHive, s.hive
		if auth.Kerberos != (settings.Kerberos{}) {
			auth.Type = settings.AuthKerberos
		}
	case auth.SigningRegion != "":
		connection.Type, connection.URI, auth.Type = settings.ConnectionGlue, s.glueEndpoint, settings.AuthSigV4
	case s.jdbc != "":
		if uri, err := url.Parse(strings.TrimPrefix(s.jdbc, "jdbc:")); auth.User == "" || err == nil && (uri.User != nil || uri.Query().Has("password")) {
			return nil, errors.New("--jdbc needs --upstream-user, and its password in " + upstreamPasswordVariable + "; neither goes in the URI")
		}
		connection.Type, connection.URI = settings.ConnectionJDBC, s.jdbc
		auth.Type, auth.Password = settings.AuthPlain, settings.Secret(os.Getenv(upstreamPasswordVariable))
	case secret != "":
		auth.Type, auth.ClientSecret = settings.AuthOAuth2, settings.Secret(secret)
	case auth.ClientID != "":
		return nil, errors.New("set " + upstreamSecretVariable + " to the secret of --upstream-client-id")
	case token != "":
		auth.Type, auth.Token = settings.AuthBearer, settings.Secret(token)
	}
	if auth.Type != "" {
		connection.Auth = auth
	}
	catalog := &model.Catalog{Entity: model.Entity{Name: cmp.Or(s.name, connection.Type)}}
	catalog.Connection = connection
	return catalog, errors.Join(model.CheckName(catalog.Name), problemsError(s.inFlags(connection.Check())))
}

func problemsError(problems settings.Problems) (err error) {
	for _, problem := range problems {
		err = errors.Join(err, errors.New(strings.Join(problem.Path, ".")+": "+problem.Message))
	}
	return err
}

func (s *initOptions) file(catalog *model.Catalog, found *survey) (string, error) {
	declared := conf.Catalog{CatalogSettings: catalog.CatalogSettings}
	storages := storagesOf(found)
	if len(storages) == 0 && catalog.Connection.NeedsStorage() {
		return "", found.explainNoLocation()
	}
	if len(storages) == 0 {
		storages = []settings.Storage{{Vending: &settings.Vending{Provider: settings.ProviderNone}}}
	}
	declared.Storage, declared.MoreStorage = &storages[0], storages[1:]
	text, err := conf.Marshal(&conf.Realm{Catalogs: map[string]conf.Catalog{catalog.Name: declared}}, func(path []string) string {
		return "${" + secretVariables[path[len(path)-1]] + "}"
	})
	header := fmt.Sprintf(`# A starting point, from %s in %s.
# The catalog is read-only, and only root may use it until you add principals and roles.
# With the provider none, engines bring their own storage credentials.
`, count(found.Tables, "table"), count(found.Namespaces, "namespace"))
	if slices.ContainsFunc(storages, func(s settings.Storage) bool { return s.Cloud() != "" }) {
		header += "# The broker reads storage with the cloud identity of its machine, unless you add keys under storage:\n" +
			"#   access-key-id: ${S3_KEY}\n#   secret-access-key: ${S3_SECRET}\n"
	}
	if s.hive != "" || catalog.Connection.Type == settings.ConnectionGlue {
		header += "# To serve the metastore's Parquet tables as read-only Iceberg tables too, add to the catalog:\n" +
			"#   plain-tables: {metadata-location: " + strconv.Quote(location.Join(storages[0].Warehouse, "_icebroker")) + "}\n"
	}
	return header + string(text), errors.Join(err, problemsError(declared.Check()))
}

// storagesOf gives each kind of store its own settings, the most used first.
func storagesOf(found *survey) (storages []settings.Storage) {
	place := map[string]int{}
	for _, prefix := range found.Prefixes {
		parsed, _ := location.Parse(prefix)
		if i, known := place[parsed.Scheme]; known {
			storages[i].AllowedLocations = append(storages[i].AllowedLocations, prefix)
			continue
		}
		place[parsed.Scheme], storages = len(storages), append(storages, found.files.settingsFor(parsed))
	}
	return storages
}

func writeNew(path, text string, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
