package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// maxConcurrencyLimit keeps a typing mistake from removing the bound.
const maxConcurrencyLimit = 4096

// Connection leads to the system that holds a federated catalog.
type Connection struct {
	// Type is one of ConnectionTypes.
	Type string `json:"type"`
	// URI is a REST catalog's base URL, Glue's endpoint, a database, or one or more metastores separated by commas.
	URI string `json:"uri,omitempty" secret:"binding"`
	// Timeout is the deadline of one operation. The default is 30s.
	Timeout Duration `json:"timeout,omitempty"`
	// ReadOnly refuses every mutation.
	ReadOnly bool `json:"read-only,omitempty"`
	// MaxConcurrency bounds the calls in flight to the upstream. The default is 64.
	MaxConcurrency int `json:"max-concurrency,omitempty"`
	// RemoteCatalog is a REST upstream's warehouse, a named catalog of Hive 3 and later, Glue's account, or a JDBC catalog's name.
	RemoteCatalog string `json:"remote-catalog,omitempty"`
	// Auth is the broker's identity at the upstream. Without it, the broker sends none.
	Auth *Auth `json:"auth,omitempty"`
	// TLS holds a private certificate authority or a client certificate.
	TLS *TLS `json:"tls,omitempty"`

	RESTOptions
	HiveOptions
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
	// Type is oauth2, bearer, sigv4 or google for a REST catalog, plain or kerberos for a metastore, sigv4 for Glue,
	// and plain for a database.
	Type string `json:"type"`

	RESTAuth
	HiveAuth
}

// TLS holds PEM text, so that every replica has it.
type TLS struct {
	// CA holds the certificate authorities to trust, in place of the system's.
	CA string `json:"ca,omitempty" secret:"binding"`
	// Certificate is the client's certificate chain.
	Certificate string `json:"certificate,omitempty"`
	// Key is the private key of Certificate.
	Key Secret `json:"key,omitempty" secret:"value"`
	// ServerName is the name to expect in the server's certificate, if it is not the URI's host.
	ServerName string `json:"server-name,omitempty" secret:"binding"`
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
