package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"icebroker/broker/api"
	"icebroker/broker/api/icebergapi"
	"icebroker/broker/api/managementapi"
	"icebroker/conf"
	"icebroker/internal/settings"
)

// allRoles is the scope with which Polaris gives a token all of its principal's roles.
const allRoles = "PRINCIPAL_ROLE:ALL"

// runPolaris writes a file that fronts a Polaris, and the secrets that the file refers to.
func (s *initOptions) runPolaris(ctx context.Context, out, status printer) error {
	if s.output == "-" {
		return errors.New("--polaris also writes the principals' secrets, so --output must name a file")
	}
	base := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(s.polaris, "/"), icebergapi.Base), managementapi.PolarisBase)
	if s.rest = base + icebergapi.Base; s.auth.ClientID != "" && len(s.auth.Scopes) == 0 {
		s.auth.Scopes = []string{allRoles}
	}
	front, err := s.catalog()
	if err != nil {
		return err
	}
	connection := *front.Connection
	if connection.ReadOnly = false; connection.Auth == nil {
		return fmt.Errorf("give a Polaris administrator's --upstream-client-id, and its secret in %s", upstreamSecretVariable)
	}
	if s.polarisRealm != "" {
		connection.Headers = map[string]settings.Secret{api.RealmHeader: settings.Secret(s.polarisRealm)}
	}
	stop := status.progress(func() string { return "Reading principals, roles and grants" })
	imported, err := managementapi.Import(s.polarisReader(ctx, base))
	if stop(); err != nil {
		return err
	}
	if len(imported.Catalogs) == 0 {
		return errors.New(strings.Join(append(imported.Skipped, "Polaris has no catalog to front; is --polaris-realm right?"), "\n"))
	}
	file := newPolarisFile(s.output, imported, connection)
	if err := file.write(); err != nil {
		return err
	}
	for _, skipped := range imported.Skipped {
		status.line(yellow, "Skipped %s", skipped)
	}
	for _, name := range slices.Sorted(maps.Keys(imported.PrincipalRoles)) {
		if imported.PrincipalRoles[name].Federated {
			status.line(yellow, "The members of %s come from an identity provider. Add that to the file.", name)
		}
	}
	if _, err := conf.Validate(s.output); err != nil {
		return fmt.Errorf("wrote %s, but it needs these changes:\n%w", s.output, err)
	}
	if s.asJSON {
		return out.json(map[string]any{"file": s.output, "secrets": file.secretsFolder, "destinations": file.twins, "skipped": imported.Skipped})
	}
	out.line(plain, "Found %s, %s and %s, and wrote %s.", count(len(imported.Catalogs), "catalog"),
		count(len(file.realm.Principals), "principal"), count(len(imported.Grants), "grant"), s.output)
	out.line(plain, "Each principal's client id is now its name, and its new secret is in %s.", file.secretsFolder)
	out.line(plain, "Read the file, then run `icebroker serve --config %s` and `icebroker check`.", s.output)
	return nil
}

// inRealm sends each request to one of Polaris's realms.
type inRealm string

func (realm inRealm) RoundTrip(request *http.Request) (*http.Response, error) {
	if request = request.Clone(request.Context()); realm != "" {
		request.Header.Set(api.RealmHeader, string(realm))
	}
	return http.DefaultTransport.RoundTrip(request)
}

// polarisReader returns a function that gets a path of the management API.
func (s *initOptions) polarisReader(ctx context.Context, base string) func(path string, into any) error {
	plainClient := *httpClient
	plainClient.Transport = inRealm(s.polarisRealm)
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &plainClient)
	tokens := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: os.Getenv(upstreamTokenVariable)})
	if s.auth.Type == settings.AuthOAuth2 {
		tokens = (&clientcredentials.Config{
			ClientID: s.auth.ClientID, ClientSecret: string(s.auth.ClientSecret), Scopes: s.auth.Scopes,
			TokenURL: cmp.Or(s.auth.TokenURI, base+icebergAPI+"/oauth/tokens"), AuthStyle: oauth2.AuthStyleInParams,
		}).TokenSource(ctx)
	}
	signedIn := oauth2.NewClient(ctx, tokens)
	return func(path string, into any) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+managementapi.PolarisBase+path, nil)
		if err != nil {
			return err
		}
		response, err := signedIn.Do(request)
		if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			return fmt.Errorf("signing in to Polaris as %s: %w; see --upstream-client-id, --polaris-realm and %s",
				s.auth.ClientID, refusal(refused.Response, refused.Body), upstreamSecretVariable)
		} else if err != nil {
			return fmt.Errorf("no answer from Polaris: %w", errors.Unwrap(err))
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		switch {
		case err != nil:
		case response.StatusCode == http.StatusForbidden:
			err = fmt.Errorf("%w; init needs the principal role service_admin, and each catalog's catalog_admin", refusal(response, answer))
		case response.StatusCode != http.StatusOK:
			err = refusal(response, answer)
		default:
			err = settings.Decode(answer, into)
		}
		if err != nil {
			return fmt.Errorf("reading %s: %w", request.URL, err)
		}
		return nil
	}
}
