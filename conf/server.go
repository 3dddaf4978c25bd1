package conf

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"icebroker/internal/settings"
)

// Defaults that clients need to know too.
const (
	DefaultListen  = "127.0.0.1:8181"
	DefaultDataDir = "icebroker-data"
	// RootSecretFile is the file in the data directory that holds a generated root secret.
	RootSecretFile = "root-secret"
	// SecretKeyFile is the one that holds a generated secret key.
	SecretKeyFile = "secret-key"
)

// AuditToStdout is the audit-log that means standard output.
const AuditToStdout = "-"

const (
	minSecretKeyLength = 16
	minMemory          = 128 << 20
)

// Server holds the settings of one process. Its paths are absolute once loaded.
type Server struct {
	Listen     string          `json:"listen,omitempty"`
	DataDir    string          `json:"data-dir,omitempty"`
	RootSecret settings.Secret `json:"root-secret,omitempty" secret:"value"`
	// Store and Redis are URLs, which may hold passwords.
	Store              settings.Secret   `json:"store,omitempty" secret:"value"`
	Redis              settings.Secret   `json:"redis,omitempty" secret:"value"`
	SecretKey          settings.Secret   `json:"secret-key,omitempty" secret:"value"`
	PreviousSecretKeys []settings.Secret `json:"previous-secret-keys,omitempty" secret:"value"`
	FileRoots          []string          `json:"file-roots,omitempty"`
	TLS                *TLS              `json:"tls,omitempty"`
	AllowPlainHTTP     bool              `json:"allow-plain-http,omitempty"`
	PublicURL          string            `json:"public-url,omitempty"`
	MetricsListen      string            `json:"metrics-listen,omitempty"`
	OTLPEndpoint       string            `json:"otlp-endpoint,omitempty"`
	AuditLog           string            `json:"audit-log,omitempty"`
	TokenLifetime      settings.Duration `json:"token-lifetime,omitempty"`
	// Memory and CacheSize have defaults that depend on the machine, which the server fills in.
	Memory    Size `json:"memory,omitempty"`
	CacheSize Size `json:"cache-size,omitempty"`
	// HistoryDays is how long the store keeps audit entries.
	HistoryDays    int  `json:"history-days,omitempty"`
	DisableHistory bool `json:"disable-history,omitempty"`
	// TrustedProxies are the addresses and networks whose X-Forwarded-For is believed.
	TrustedProxies []string `json:"trusted-proxies,omitempty"`
	// MaxRequests bounds the requests in flight.
	MaxRequests int `json:"max-requests,omitempty"`
	// ShutdownDelay is how long a stopping server reports that it is not ready before it closes its port.
	ShutdownDelay settings.Duration `json:"shutdown-delay,omitempty"`
	LogLevel      slog.Level        `json:"log-level,omitempty"`
}

// TLS names the PEM files of the server's certificate.
type TLS struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

// Size is a number of bytes that is written as "256MiB".
type Size int64

var (
	sizePattern = regexp.MustCompile(`^(\d+(?:\.\d{1,2})?) ?([kmg]i?)?b?$`)
	sizeUnits   = map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	if match := sizePattern.FindStringSubmatch(strings.ToLower(string(text))); match != nil {
		number, _ := strconv.ParseFloat(match[1], 64)
		if bytes := number * sizeUnits[match[2]]; bytes >= 1e6 && bytes <= 1<<40 {
			*s = Size(bytes)
			return nil
		}
	}
	return fmt.Errorf("%q is not a size from 1MB to 1024GiB; write it like 256MiB or 2GiB", text)
}

func (s *Server) fillDefaults() {
	s.Listen = cmp.Or(s.Listen, DefaultListen)
	s.DataDir = absolute(cmp.Or(s.DataDir, DefaultDataDir))
	if s.AuditLog != AuditToStdout {
		s.AuditLog = absolute(cmp.Or(s.AuditLog, filepath.Join(s.DataDir, "audit.log")))
	}
	for i, root := range s.FileRoots {
		s.FileRoots[i] = absolute(strings.TrimPrefix(root, "file://"))
	}
	if s.TLS != nil {
		s.TLS = &TLS{absolute(s.TLS.Certificate), absolute(s.TLS.Key)}
	}
	s.PublicURL = strings.TrimRight(s.PublicURL, "/")
	s.TokenLifetime = cmp.Or(s.TokenLifetime, settings.Duration(time.Hour))
	s.MaxRequests = cmp.Or(s.MaxRequests, 4096)
}

// absolute leaves a path as it is if there is no working directory; opening it then reports the cause.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// Check finds the mistakes in the server's settings.
func (s *Server) Check() settings.Problems {
	var problems settings.Problems
	if host, ok := checkAddress(&problems, "listen", s.Listen); ok && !IsLoopback(host) && s.TLS == nil && !s.AllowPlainHTTP {
		problems.Add("listen", "this address would carry secrets over the network in plain HTTP; set tls, "+
			"or allow-plain-http: true behind a proxy that ends TLS")
	}
	checkAddress(&problems, "metrics-listen", s.MetricsListen)
	checkURL(&problems, "store", string(s.Store), "postgres", "postgresql", "mongodb", "mongodb+srv")
	checkURL(&problems, "redis", string(s.Redis), "redis", "rediss", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster")
	checkURL(&problems, "public-url", s.PublicURL, "https", "http")
	checkURL(&problems, "otlp-endpoint", s.OTLPEndpoint, "https", "http")
	if s.SecretKey != "" && len(s.SecretKey) < minSecretKeyLength {
		problems.Add("secret-key", "it needs at least %d characters; `openssl rand -hex 32` makes a good one", minSecretKeyLength)
	}
	if s.TLS != nil && (s.TLS.Certificate == "" || s.TLS.Key == "") {
		problems.Add("tls", "it needs both certificate and key, the paths of two PEM files")
	}
	if s.TokenLifetime != 0 && time.Duration(s.TokenLifetime) < time.Second {
		problems.Add("token-lifetime", "it must be at least 1s")
	}
	if s.HistoryDays < 0 || s.HistoryDays > maxHistoryDays {
		problems.Add("history-days", "it must be from 1 to %d", maxHistoryDays)
	}
	if i := slices.IndexFunc(s.Proxies(), func(network netip.Prefix) bool { return !network.IsValid() }); i >= 0 {
		problems.Add("trusted-proxies", "%q is neither an IP address nor a network such as 10.0.0.0/8", s.TrustedProxies[i])
	}
	if s.Memory != 0 && s.Memory < max(minMemory, 2*s.CacheSize) {
		problems.Add("memory", "it must be at least %dMiB, and twice cache-size", minMemory>>20)
	}
	if s.MaxRequests < 0 {
		problems.Add("max-requests", "it must be positive")
	}
	return problems
}

const defaultHistoryDays, maxHistoryDays = 90, 3660

// HistoryRetention is how long the store keeps audit entries.
func (s *Server) HistoryRetention() time.Duration {
	return time.Duration(cmp.Or(s.HistoryDays, defaultHistoryDays)) * 24 * time.Hour
}

// Proxies returns TrustedProxies as networks.
func (s *Server) Proxies() (networks []netip.Prefix) {
	for _, text := range s.TrustedProxies {
		network, _ := netip.ParsePrefix(text)
		if address, err := netip.ParseAddr(text); err == nil {
			network = netip.PrefixFrom(address, address.BitLen())
		}
		networks = append(networks, network)
	}
	return networks
}

// IsLoopback reports whether a host name or address certainly stays on this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

func checkAddress(problems *settings.Problems, key, address string) (host string, ok bool) {
	if address == "" {
		return "", false
	}
	host, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		problems.Add(key, "write a host and a port, like %s", DefaultListen)
		return "", false
	}
	return host, true
}

// checkURL never shows the URL, which may hold a password.
func checkURL(problems *settings.Problems, key, text string, schemes ...string) {
	if text == "" {
		return
	}
	if scheme, _, found := strings.Cut(text, "://"); !found || !slices.Contains(schemes, scheme) {
		problems.Add(key, "it must be a URL that starts with %s://", strings.Join(schemes, ":// or "))
	} else if _, err := url.Parse(text); err != nil {
		problems.Add(key, "it is not a valid URL; percent-encode special characters in a password")
	}
}
