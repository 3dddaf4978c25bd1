package rest

import (
	"crypto/x509"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

// network reaches the upstream, and the token services that its identities need.
type network struct {
	host    string
	headers http.Header
	// others trusts the system's authorities too, and never sends the upstream's headers or expects its server name.
	upstream, others *http.Transport
}

func newNetwork(connection *settings.Connection, host string) (*network, error) {
	upstream, err := outbound.Transport(connection.TLS)
	if err != nil {
		return nil, err
	}
	if proxy := connection.Proxy; proxy != nil {
		address, err := url.Parse(proxy.URI)
		if err != nil {
			return nil, err
		}
		if proxy.User != "" {
			address.User = url.UserPassword(proxy.User, string(proxy.Password))
		}
		upstream.Proxy = outbound.Proxy(http.ProxyURL(address))
	}
	n := &network{host: host, headers: http.Header{"User-Agent": {"icebroker"}}, upstream: upstream, others: upstream.Clone()}
	for name, value := range connection.Headers {
		n.headers.Set(name, strings.TrimSpace(string(value)))
	}
	n.others.TLSClientConfig.ServerName = ""
	if connection.TLS != nil && connection.TLS.CA != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		roots.AppendCertsFromPEM([]byte(connection.TLS.CA))
		n.others.TLSClientConfig.RootCAs = roots
	}
	return n, nil
}

// RoundTrip sends a request for a token.
func (n *network) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != n.host {
		return n.others.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	maps.Copy(request.Header, n.headers)
	return n.upstream.RoundTrip(request)
}
