package testenv

import (
	"net/url"
	"strings"
)

// JDBCDatabase is a database for a JDBC catalog. Its user needs no password.
type JDBCDatabase struct {
	Scheme     string // postgresql or mariadb
	Addr       string // host:port
	Name, User string
}

// NewPostgresDatabase returns an empty database on the shared PostgreSQL.
func NewPostgresDatabase(t T) JDBCDatabase {
	t.Helper()
	server := SharedPostgres(t)
	uri, err := url.Parse(server.NewDatabase(t))
	must(t, err)
	return JDBCDatabase{"postgresql", server.Addr, strings.TrimPrefix(uri.Path, "/"), "postgres"}
}

// NewMariaDatabase returns an empty database on the shared MariaDB.
func NewMariaDatabase(t T) JDBCDatabase {
	t.Helper()
	server := SharedMariaDB(t)
	return JDBCDatabase{"mariadb", server.Addr, server.NewDatabase(t), "root"}
}

// URI is written as Java takes it.
func (d JDBCDatabase) URI() string { return "jdbc:" + d.Scheme + "://" + d.Addr + "/" + d.Name }

// Java returns Iceberg's JdbcCatalog. Its first call creates the database's tables in a version of the schema, V0 or V1.
func (d JDBCDatabase) Java(version, warehouse string) JavaCatalog {
	uri := d.URI()
	if d.Scheme == "mariadb" {
		uri += "?nullDatabaseMeansCurrent=true" // or else Iceberg takes another database's tables for this one's
	}
	return JavaCatalog{"type": "jdbc", "uri": uri, "jdbc.user": d.User, "jdbc.schema-version": version, "warehouse": warehouse}
}
