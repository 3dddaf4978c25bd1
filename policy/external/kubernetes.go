package external

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

// serviceAccountDir is where Kubernetes gives a pod its own token and the cluster's certificate authority. Neither it
// nor the API server's address is a setting, so no administrator can have the broker send a file to a host of theirs.
const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// clusterIssuer takes the keys of service accounts' tokens from the pod's own API server. It skips the discovery
// document, whose jwks_uri is often an address that pods cannot reach.
func clusterIssuer(ctx context.Context, accountDir string) (*issuer, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil, errors.New("in-cluster works only in a pod, where KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are set")
	}
	ca, err := os.ReadFile(filepath.Join(accountDir, "ca.crt"))
	if err != nil {
		return nil, fmt.Errorf("in-cluster needs the pod's service account mounted: %w", err)
	}
	transport, err := outbound.Transport(&settings.TLS{CA: string(ca)})
	if err != nil {
		return nil, err
	}
	found, client := newIssuer(&oauth2.Transport{Base: transport, Source: tokenFile(filepath.Join(accountDir, "token"))})
	url := "https://" + net.JoinHostPort(host, port) + "/openid/v1/jwks"
	// A refresh must fail while the API server is down, so that the keys which are known stay in use.
	response, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s; the broker's service account needs the cluster role system:service-account-issuer-discovery", url, response.Status)
	}
	found.keys = oidc.NewRemoteKeySet(oidc.ClientContext(ctx, client), url)
	return found, nil
}

// tokenFile is read for each call, because the kubelet replaces it.
type tokenFile string

func (f tokenFile) Token() (*oauth2.Token, error) {
	text, err := os.ReadFile(string(f))
	return &oauth2.Token{AccessToken: strings.TrimSpace(string(text))}, err
}
