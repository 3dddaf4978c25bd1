package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// The ways in which a connection to a database uses TLS, in PostgreSQL's words.
const (
	SSLDisable    = "disable"
	SSLPrefer     = "prefer"
	SSLRequire    = "require"
	SSLVerifyFull = "verify-full"
)

// sslModes also has the words of MySQL's and MariaDB's Java drivers.
var sslModes = map[string]string{
	SSLDisable: SSLDisable, SSLPrefer: SSLPrefer, SSLRequire: SSLRequire, SSLVerifyFull: SSLVerifyFull,
	"disabled": SSLDisable, "preferred": SSLPrefer, "required": SSLRequire, "trust": SSLRequire, "verify_identity": SSLVerifyFull,
}

// Database is what the URI of a JDBC connection says.
type Database struct {
	// MySQL is set for MySQL and MariaDB, and not for PostgreSQL.
	MySQL      bool
	Host, Name string
	Port       uint16
	// Schema is PostgreSQL's search path. The default is the user's.
	Schema  string
	SSLMode string
}

// Address is the host and the port.
func (d Database) Address() string { return net.JoinHostPort(d.Host, strconv.Itoa(int(d.Port))) }

// Database parses the URI of a JDBC connection. An error never quotes a value, which may be a password.
func (c *Connection) Database() (Database, error) {
	uri, err := url.Parse(strings.TrimPrefix(c.URI, "jdbc:"))
	if err != nil {
		uri = &url.URL{}
	}
	defaultPort := map[string]string{"postgres": "5432", "postgresql": "5432", "mysql": "3306", "mariadb": "3306"}[uri.Scheme]
	port, err := strconv.ParseUint(cmp.Or(uri.Port(), defaultPort), 10, 16)
	database := Database{
		MySQL: !strings.HasPrefix(uri.Scheme, "postgres"), Host: uri.Hostname(), Port: uint16(port), Name: strings.TrimPrefix(uri.Path, "/"),
	}
	switch {
	case err != nil || defaultPort == "" || database.Host == "" || database.Name == "" || strings.Contains(uri.Host, ",") || strings.ContainsRune(database.Name, 0):
		return Database{}, errors.New("must name one server and a database, like postgres://host:5432/database or mysql://host:3306/database")
	case uri.User != nil:
		return Database{}, errors.New("must not hold a user or a password, which go in auth")
	}
	if err := database.setOptions(uri.RawQuery); err != nil {
		return Database{}, err
	}
	switch {
	case c.TLS == nil:
		database.SSLMode = cmp.Or(database.SSLMode, SSLPrefer)
	case database.SSLMode == "" || database.SSLMode == SSLVerifyFull:
		database.SSLMode = SSLVerifyFull
	default:
		return Database{}, errors.New("tls settings always verify the server; remove them or sslmode")
	}
	return database, nil
}

func (d *Database) setOptions(query string) error {
	options, err := url.ParseQuery(query)
	if err != nil {
		return errors.New("has a query that is not URL text")
	}
	for name, values := range options {
		switch value := values[0]; {
		case len(values) > 1 || strings.ContainsRune(value, 0):
			return fmt.Errorf("must give the option %q one value", name)
		case strings.EqualFold(name, "sslmode") && d.SSLMode == "":
			if d.SSLMode = sslModes[strings.ToLower(value)]; d.SSLMode == "" {
				return errors.New("sslmode must be disable, prefer, require or verify-full")
			}
		case name == "currentSchema" && !d.MySQL:
			d.Schema = value
		default:
			return fmt.Errorf("has the option %q; only sslmode and PostgreSQL's currentSchema are known, and the user and password go in auth", name)
		}
	}
	return nil
}

func (c *Connection) checkJDBC() (problems Problems) {
	if _, err := c.Database(); err != nil {
		problems.Add("uri", "%v", err)
	}
	if c.RemoteCatalog == "" {
		problems.Add("remote-catalog", "is required: the name that engines give the catalog, which is in the column catalog_name of iceberg_tables")
	}
	if c.Auth == nil || c.Auth.Type != AuthPlain || c.Auth.User == "" || strings.ContainsRune(c.Auth.User, 0) {
		problems.Add("auth", "a database needs the type plain and a user")
	} else {
		problems.Nest(strayKeys(*c.Auth, []string{"type", "user", "password"}, "a jdbc connection"), "auth")
	}
	return problems
}
