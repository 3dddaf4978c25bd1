package metastore

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"icebroker/backends"
	"icebroker/internal/settings"
)

// Settings are a connection's, completed by its hive-site.xml and by the defaults.
type Settings struct {
	// Catalog is a named catalog in lower case, or "" for the metastore's default.
	Catalog string
	// User owns what the broker creates, and its locks.
	User    string
	Timeout time.Duration

	uris      []*url.URL
	transport string
	httpPath  string
	actAs     string
	auth      settings.Auth
	tls       *settings.TLS
}

// Resolve reads the connection's hive-site.xml, if it names one. What the connection itself says comes first.
func Resolve(connection *settings.Connection) (*Settings, error) {
	file, err := readSite(connection.HiveSite)
	if err != nil {
		return nil, err
	}
	s := &Settings{
		Catalog:  strings.ToLower(cmp.Or(connection.RemoteCatalog, file.catalog())),
		Timeout:  connection.Timeout.Or(backends.DefaultTimeout),
		httpPath: "/" + strings.Trim(cmp.Or(file.get("client.thrift.http.path"), "metastore"), "/"),
		actAs:    connection.ActAs,
		tls:      connection.TLS,
	}
	if s.uris, err = settings.MetastoreURIs(cmp.Or(connection.URI, file.get("thrift.uris"), file.get("uris"))); err != nil {
		return nil, err
	}
	if s.transport = cmp.Or(connection.Transport, file.transport()); s.uris[0].Scheme != "thrift" {
		s.transport = settings.TransportHTTP
	}
	if s.tls == nil && file.enabled("use.SSL") {
		s.tls = new(settings.TLS)
	}
	if connection.Auth != nil {
		s.auth = *connection.Auth
	}
	s.auth.ServicePrincipal = cmp.Or(s.auth.ServicePrincipal, file.get("kerberos.principal"))
	shortName, _, _ := strings.Cut(strings.ReplaceAll(s.auth.Principal, "/", "@"), "@")
	s.User = cmp.Or(s.actAs, s.auth.User, shortName, "icebroker")
	return s, s.checkAgainst(file)
}

func (s *Settings) checkAgainst(file site) error {
	overHTTP := s.transport == settings.TransportHTTP
	switch {
	case file.enabled("thrift.compact.protocol.enabled"):
		return errors.New("hive-site enables Thrift's compact protocol, and only the binary one is supported")
	case file.get("service.discovery.mode") != "":
		return errors.New("hive-site finds metastores through ZooKeeper; list them in the connection's uri, without hive-site")
	case file.enabled("sasl.enabled") && s.auth.Type == "":
		return errors.New("hive-site enables SASL; give the connection an auth of type kerberos, with a principal and a keytab")
	case s.auth.Type == settings.AuthKerberos && s.auth.ServicePrincipal == "":
		return errors.New("neither auth.service-principal nor hive-site's hive.metastore.kerberos.principal is set")
	case s.auth.Type != "" && overHTTP != (s.auth.Type == settings.AuthBearer):
		return fmt.Errorf("auth of type %s does not work over the %s transport", s.auth.Type, s.transport)
	}
	return nil
}
