package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"icebroker/broker/api"
	"icebroker/broker/api/icebergapi"
	"icebroker/broker/api/managementapi"
	"icebroker/conf"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

const (
	secretVariable = "ICEBROKER_CLIENT_SECRET"
	tokenVariable  = "ICEBROKER_TOKEN"

	ownAPI     = managementapi.OwnBase
	icebergAPI = icebergapi.Base + "/v1"
	polarisAPI = icebergapi.Base + "/polaris/v1"
)

// httpClient follows no redirect, which would carry a secret somewhere else.
var httpClient = &http.Client{
	Timeout:       5 * time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// client is one command's connection to a broker, and its output.
type client struct {
	url, id, realm string
	asJSON         bool
	token          string

	out, status printer
}

// clientCommand gives cmd the flags that all client commands have, and runs it with a client.
func clientCommand(cmd *cobra.Command, run func(ctx context.Context, c *client, args []string) error) *client {
	c := &client{token: os.Getenv(tokenVariable)}
	flags := cmd.Flags()
	flags.StringVar(&c.url, "url", cmp.Or(os.Getenv("ICEBROKER_URL"), "http://"+conf.DefaultListen), "the broker's `URL` [$ICEBROKER_URL]")
	flags.StringVar(&c.id, "client-id", cmp.Or(os.Getenv("ICEBROKER_CLIENT_ID"), model.RootPrincipal),
		"the `principal` to act as, whose secret is $"+secretVariable+" [$ICEBROKER_CLIENT_ID]")
	flags.StringVar(&c.realm, "realm", os.Getenv("ICEBROKER_REALM"), "the `realm`, if not the default one [$ICEBROKER_REALM]")
	flags.BoolVar(&c.asJSON, "json", false, "print JSON")
	cmd.GroupID = cmp.Or(cmd.GroupID, groupClient)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.out, c.status = newPrinter(cmd.OutOrStdout()), newPrinter(cmd.ErrOrStderr())
		return run(cmd.Context(), c, args)
	}
	return c
}

// base accepts the broker's URL also as an engine has it, or a loopback one without its scheme.
func (c *client) base() (*url.URL, error) {
	text := strings.TrimSuffix(strings.TrimRight(c.url, "/"), icebergapi.Base)
	if host, _, err := net.SplitHostPort(text); err == nil && conf.IsLoopback(host) {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(text, "?#") {
		return nil, errors.New("--url must be like https://broker.example.com or http://" + conf.DefaultListen + ", without a password or query")
	}
	return parsed, nil
}

// secret falls back on the one that a server on this machine generated for root.
func (c *client) secret() (string, error) {
	if secret := os.Getenv(secretVariable); secret != "" {
		return secret, nil
	}
	base, err := c.base()
	if err != nil {
		return "", err
	}
	if c.id != model.RootPrincipal || !conf.IsLoopback(base.Hostname()) {
		return "", fmt.Errorf("set %s to the secret of %s", secretVariable, c.id)
	}
	path := filepath.Join(cmp.Or(os.Getenv(dataDirVariable), conf.DefaultDataDir), conf.RootSecretFile)
	generated, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("set %s to root's secret or, if the server generated it, %s to the server's data folder: %w", secretVariable, dataDirVariable, err)
	}
	return strings.TrimSpace(string(generated)), nil
}

func (c *client) signIn(ctx context.Context) error {
	secret, err := c.secret()
	if err != nil {
		return err
	}
	form := url.Values{"grant_type": {"client_credentials"}, "client_id": {c.id}, "client_secret": {secret}, "scope": {"catalog"}}
	var granted struct {
		Token string `json:"access_token"`
	}
	err = c.send(ctx, http.MethodPost, icebergAPI+"/oauth/tokens", "application/x-www-form-urlencoded", []byte(form.Encode()), &granted)
	if fault.IsRefusal(err) {
		return fault.Unauthenticated.New("signing in as %s: %v; see --client-id, --realm and %s", c.id, err, secretVariable)
	}
	c.token = granted.Token
	return err
}

func (c *client) get(ctx context.Context, path string, into any) error {
	return c.request(ctx, http.MethodGet, path, nil, into)
}

// request calls the broker, with body as JSON unless it is nil. The broker's refusals are faults.
func (c *client) request(ctx context.Context, method, path string, body, into any) error {
	if c.token == "" {
		if err := c.signIn(ctx); err != nil {
			return err
		}
	}
	var encoded []byte
	if body != nil {
		encoded = settings.Encode(body)
	}
	return c.send(ctx, method, path, "application/json", encoded, into)
}

func (c *client) send(ctx context.Context, method, path, contentType string, body []byte, into any) error {
	base, err := c.base()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, base.String()+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.realm != "" {
		request.Header.Set(api.RealmHeader, c.realm)
	}
	response, err := httpClient.Do(request)
	if untrusted, is := errors.AsType[x509.UnknownAuthorityError](err); is {
		return fmt.Errorf("%s: %w; name the file of its certificate authority in SSL_CERT_FILE", base, untrusted)
	} else if err != nil {
		return fmt.Errorf("no answer from %s (is `icebroker serve` running there? see --url): %w", base, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return fmt.Errorf("reading the broker's answer: %w", err)
	case response.StatusCode != http.StatusOK:
		return refusal(response, answer)
	case settings.Decode(answer, into) != nil:
		return fmt.Errorf("%s does not answer like an icebroker; see --url", base)
	}
	return nil
}

// refusal reads the error formats of Iceberg and of OAuth2.
func refusal(response *http.Response, answer []byte) error {
	var iceberg api.ErrorBody
	var oauth struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}
	_ = settings.Decode(answer, &iceberg)
	_ = settings.Decode(answer, &oauth)
	message := cmp.Or(iceberg.Error.Message, oauth.Description, oauth.Error, "the server answered "+response.Status)
	return fault.Kind{Status: response.StatusCode, Type: iceberg.Error.Type}.New("%s", message)
}

// withStatus shows a fixed status while do runs.
func (c *client) withStatus(status string, do func() error) error {
	defer c.status.progress(func() string { return status })()
	return do()
}
