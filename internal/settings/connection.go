package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// The connection types.
const (
	ConnectionREST   = "rest"
	ConnectionHive   = "hive"
	ConnectionHadoop = "hadoop"
	// ConnectionStatic is a catalog kept elsewhere, which announces its tables by notifications.
	ConnectionStatic = "static"
)

// maxConcurrencyLimit keeps a typing mistake from removing the bound.
const maxConcurrencyLimit = 4096

// Connection leads to the system that holds a federated catalog.
type Connection struct {
	// Type is rest, hive, hadoop or static.
	Type string `json:"type"`
	// URI is a REST catalog's base URL, or one or more metastores separated by commas.
	URI string `json:"uri,omitempty"`
	// Timeout is the deadline of one operation. The default is 30s.
	Timeout Duration `json:"timeout,omitempty"`
	// ReadOnly refuses every mutation.
	ReadOnly bool `json:"read-only,omitempty"`
	// MaxConcurrency bounds the calls in flight to the upstream. The default is 64.
	MaxConcurrency int `json:"max-concurrency,omitempty"`
	// RemoteCatalog is a REST upstream's warehouse, or a named catalog of Hive 3 and later.
	RemoteCatalog string `json:"remote-catalog,omitempty"`
	// Auth is the broker's identity at the upstream. Without it, the broker sends none.
	Auth *Auth `json:"auth,omitempty"`
	// TLS holds a private certificate authority or a client certificate.
	TLS *TLS `json:"tls,omitempty"`

	RESTOptions `json:",inline"`
	HiveOptions `json:",inline"`
}

// The ways of authenticating to an upstream.
const (
	AuthOAuth2   = "oauth2"
	AuthBearer   = "bearer"
	AuthSigV4    = "sigv4"
	AuthGoogle   = "google"
	AuthPlain    = "plain"
	AuthKerberos = "kerberos"
)

// Auth is the broker's identity at an upstream.
type Auth struct {
	// Type is oauth2, bearer, sigv4 or google for a REST catalog, and plain or kerberos for a metastore.
	Type string `json:"type"`

	RESTAuth `json:",inline"`
	HiveAuth `json:",inline"`
}

// TLS holds PEM text, so that every replica has it.
type TLS struct {
	// CA holds the certificate authorities to trust, in place of the system's.
	CA string `json:"ca,omitempty"`
	// Certificate is the client's certificate chain.
	Certificate string `json:"certificate,omitempty"`
	// Key is the private key of Certificate.
	Key Secret `json:"key,omitempty"`
	// ServerName is the name to expect in the server's certificate, if it is not the URI's host.
	ServerName string `json:"server-name,omitempty"`
}

// Check finds every mistake in the settings, without using the network.
func (c *Connection) Check() Problems {
	var problems Problems
	belong := []string{"type", "timeout", "read-only", "max-concurrency"}
	remote := []string{"uri", "remote-catalog", "auth", "tls"}
	switch c.Type {
	case ConnectionREST:
		belong = slices.Concat(belong, remote, keysInUse(c.RESTOptions))
		problems = c.checkREST()
	case ConnectionHive:
		belong = slices.Concat(belong, remote, keysInUse(c.HiveOptions))
		problems = c.checkHive()
		if c.Auth != nil {
			problems.Nest(strayKeys(c.Auth.RESTAuth, []string{"token"}, "a hive connection"), "auth")
		}
	case ConnectionHadoop, ConnectionStatic:
	default:
		problems.Add("type", "%q is not a connection type; use rest, hive, hadoop or static", c.Type)
		return problems
	}
	problems.Nest(strayKeys(*c, belong, "a "+c.Type+" connection"))
	if c.MaxConcurrency < 0 || c.MaxConcurrency > maxConcurrencyLimit {
		problems.Add("max-concurrency", "must be between 1 and %d", maxConcurrencyLimit)
	}
	if _, err := c.TLS.Config(); err != nil {
		problems.Add("tls", "%v", err)
	}
	return problems
}

// UsesServerIdentity reports whether the connection acts with the server's own cloud identity or names its files.
func (c *Connection) UsesServerIdentity() bool {
	if c.Type == ConnectionHive {
		return c.hiveUsesServerIdentity()
	}
	return c.Auth.usesCloudIdentity() || c.ReaderAuth.usesCloudIdentity()
}

// Config returns the client configuration. Nil settings give the defaults.
func (t *TLS) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t == nil {
		return config, nil
	}
	config.ServerName = t.ServerName
	if t.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, errors.New("ca must hold PEM certificates, not a file's name; a configuration file can read one with ${file:PATH}")
		}
	}
	if t.Certificate != "" || t.Key != "" {
		pair, err := tls.X509KeyPair([]byte(t.Certificate), []byte(t.Key))
		if err != nil {
			return nil, fmt.Errorf("certificate and key must hold a matching pair as PEM text: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// keysInUse lists the keys that are set in a struct of settings, including those of the structs that it embeds.
func keysInUse(settings any) []string {
	var keys []string
	value := reflect.ValueOf(settings)
	for _, field := range reflect.VisibleFields(value.Type()) {
		if !field.Anonymous && !value.FieldByIndex(field.Index).IsZero() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys = append(keys, key)
		}
	}
	return keys
}

// strayKeys reports the keys that are set although they mean nothing to owner.
func strayKeys(settings any, belong []string, owner string) Problems {
	var problems Problems
	for _, key := range keysInUse(settings) {
		if !slices.Contains(belong, key) {
			problems.Add(key, "does not apply to %s; remove it", owner)
		}
	}
	return problems
}
