package outbound

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"icebroker/internal/settings"
)

const (
	maxRedirects  = 5
	clearanceLife = 10 * time.Second
)

var shared = &http.Client{Transport: newTransport(nil), CheckRedirect: CheckRedirect}

// Client returns the shared client, which callers must not change. It has no timeout: give each request a deadline.
func Client() *http.Client { return shared }

// ClientWith returns Client for nil settings, and otherwise a client like it with a pool of its own.
func ClientWith(tlsSettings *settings.TLS) (*http.Client, error) {
	if tlsSettings == nil {
		return shared, nil
	}
	transport, err := Transport(tlsSettings)
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: transport, CheckRedirect: CheckRedirect}, nil
}

// Transport returns a transport with a pool of its own; settings may be nil. It uses the proxy that the environment names.
func Transport(tlsSettings *settings.TLS) (*http.Transport, error) {
	config, err := tlsSettings.Config()
	if err != nil {
		return nil, err
	}
	return newTransport(config), nil
}

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext:            Dial,
		Proxy:                  Proxy(http.ProxyFromEnvironment),
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    10 * time.Second,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        15 * time.Second, // below the servers' usual, so that a mutation rarely meets a closing connection
		MaxResponseHeaderBytes: 1 << 20,
	}
}

// CheckRedirect is an http.Client's redirect policy: only a read is followed, and only on the same server.
func CheckRedirect(next *http.Request, previous []*http.Request) error {
	first := previous[0]
	isRead := first.Method == http.MethodGet || first.Method == http.MethodHead
	if !isRead || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || len(previous) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// Proxy wraps a transport's choice of proxy. The dialer sees only the proxy's address, so this checks the target's.
func Proxy(choose func(*http.Request) (*url.URL, error)) func(*http.Request) (*url.URL, error) {
	var recent atomic.Pointer[clearance] // spares a busy connection a lookup for each request
	return func(request *http.Request) (*url.URL, error) {
		proxy, err := choose(request)
		if proxy == nil || err != nil {
			return nil, err
		}
		host := request.URL.Hostname()
		if cleared := recent.Load(); cleared == nil || cleared.host != host || time.Since(cleared.at) > clearanceLife {
			// The result is remembered for other requests, so a cancelled lookup must not count as a host that passed.
			if err := checkHost(context.WithoutCancel(request.Context()), host, net.DefaultResolver.LookupNetIP); err != nil {
				return nil, err
			}
			recent.Store(&clearance{host, time.Now()})
		}
		return proxy, nil
	}
}

type clearance struct {
	host string
	at   time.Time
}

// suspectName matches the clouds' names for their metadata service, and the numeric forms, such as 0xa9fea9fe, that
// a proxy may read as an address although Go does not.
var suspectName = regexp.MustCompile(
	`^(metadata|metadata\.goog|metadata\.google\.internal|metadata\.tencentyun\.com|instance-data(\..*\.internal)?|(.*\.)?(0x[0-9a-f]*|[0-9]+))\.?$`)

type resolver func(ctx context.Context, network, host string) ([]netip.Addr, error)

func checkHost(ctx context.Context, host string, resolve resolver) error {
	if address, err := netip.ParseAddr(host); err == nil {
		return check(address)
	}
	if suspectName.MatchString(strings.ToLower(host)) {
		return fmt.Errorf("%s: %w", host, ErrRefused)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	addresses, _ := resolve(ctx, "ip", host) // often only the proxy can resolve outside names
	for _, address := range addresses {
		if err := check(address); err != nil {
			return err
		}
	}
	return nil
}
