package settings

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// The ways in which Thrift messages reach a metastore.
const (
	TransportBuffered = "buffered"
	TransportFramed   = "framed"
	TransportHTTP     = "http"
)

// HiveOptions are the settings of a connection to a Hive Metastore.
type HiveOptions struct {
	// HiveSite names a hive-site.xml on the server, which supplies what the connection leaves out.
	HiveSite string `json:"hive-site,omitempty" secret:"binding"`
	// Transport is buffered, framed or http. The default is buffered, or http for an http:// or https:// URI.
	Transport string `json:"transport,omitempty"`
	// ActAs is the user that an unsecured metastore is asked to act as, and the owner of new tables.
	ActAs string `json:"act-as,omitempty"`
	// LockFree commits without the metastore's table lock. Every other writer must be lock-free too.
	LockFree bool `json:"lock-free,omitempty"`
	// LockTimeout bounds the wait for a table lock. The default is half the connection's timeout.
	LockTimeout Duration `json:"lock-timeout,omitempty"`
}

// HiveAuth holds the credentials for a Hive Metastore.
type HiveAuth struct {
	// User and Password are for SASL PLAIN.
	User     string `json:"user,omitempty" secret:"binding"`
	Password Secret `json:"password,omitempty" secret:"value"`

	Kerberos
}

// MetastoreURIs parses a list of metastores that is separated by commas.
func MetastoreURIs(list string) ([]*url.URL, error) {
	var uris []*url.URL
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		uri, err := url.Parse(text)
		if err != nil || uri.User != nil || uri.Hostname() == "" || !slices.Contains([]string{"thrift", "http", "https"}, uri.Scheme) {
			return nil, fmt.Errorf("metastore %d of the list must be written like thrift://host:9083 or https://host/metastore, without a password", len(uris)+1)
		}
		if len(uris) > 0 && uri.Scheme != uris[0].Scheme {
			return nil, fmt.Errorf("the metastores mix %s:// and %s://", uris[0].Scheme, uri.Scheme)
		}
		uris = append(uris, uri)
	}
	if len(uris) == 0 {
		return nil, errors.New("a hive connection needs a uri such as thrift://host:9083, or a hive-site file that has one")
	}
	return uris, nil
}

func (c *Connection) checkHive() Problems {
	var problems Problems
	uris, err := MetastoreURIs(c.URI)
	if err != nil && (c.URI != "" || c.HiveSite == "") {
		problems.Add("uri", "%v", err)
	}
	httpURI := err == nil && uris[0].Scheme != "thrift"
	switch {
	case !slices.Contains([]string{"", TransportBuffered, TransportFramed, TransportHTTP}, c.Transport):
		problems.Add("transport", "unknown transport %q; use buffered, framed or http", c.Transport)
	case httpURI && c.Transport != "" && c.Transport != TransportHTTP:
		problems.Add("transport", "the %s transport needs a thrift:// uri", c.Transport)
	}
	if httpURI && uris[0].Scheme == "http" && c.TLS != nil {
		problems.Add("tls", "tls needs an https:// or thrift:// uri")
	}
	if strings.ContainsAny(c.RemoteCatalog, "@#") {
		problems.Add("remote-catalog", "the name of a Hive catalog cannot hold @ or #")
	}
	if c.Auth != nil {
		problems.Nest(c.Auth.checkHive(httpURI || c.Transport == TransportHTTP, c.HiveSite != ""), "auth")
		problems.Nest(strayKeys(c.Auth.RESTAuth, []string{"token"}, "a hive connection"), "auth")
	}
	return problems
}

func (a *Auth) checkHive(overHTTP, hasSite bool) Problems {
	var problems Problems
	switch {
	case a.Type == AuthBearer && (overHTTP || hasSite):
		if a.Token == "" {
			problems.Add("token", "bearer needs a token")
		}
	case overHTTP:
		problems.Add("type", "a metastore takes only bearer over http, not %q", a.Type)
	case a.Type == AuthPlain:
		if a.User == "" || a.Password == "" {
			problems.Add("", "plain needs a user and a password")
		}
	case a.Type == AuthKerberos:
		return a.check(hasSite)
	default:
		problems.Add("type", "a metastore takes plain or kerberos, or bearer over http, not %q", a.Type)
	}
	return problems
}

// hiveUsesServerIdentity reports whether the connection names files on the server.
func (c *Connection) hiveUsesServerIdentity() bool {
	return c.HiveSite != "" || c.Auth != nil && (c.Auth.Type == AuthKerberos || c.Auth.Kerberos != Kerberos{})
}
