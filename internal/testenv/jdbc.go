package testenv

import (
	"encoding/json"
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

// JdbcCatalogs is Iceberg's own JdbcCatalog, on any number of databases.
type JdbcCatalogs struct{ dialog *Dialog }

// SharedJdbcCatalogs returns the test binary's JVM.
var SharedJdbcCatalogs = Shared(func(t T) JdbcCatalogs {
	jvm := JVM(Installed(t, "jdbc", "jars", "*"), Installed(t, "iceberg", "jars", "*"), Installed(t, "spark", "jars", "*"))
	return JdbcCatalogs{Command{Name: "JdbcCatalog", Args: append(jvm, Root("testdata", "java", "JdbcCalls.java"))}.Dialog(t)}
})

// Call makes one of the calls of testdata/java/JdbcCalls.java on the catalog "test". The first creates the database's
// tables in a version of the schema, V0 or V1.
func (c JdbcCatalogs) Call(d JDBCDatabase, version, warehouse, call, name string) ([]string, error) {
	uri := d.URI()
	if d.Scheme == "mariadb" {
		uri += "?nullDatabaseMeansCurrent=true" // or else Iceberg takes another database's tables for this one's
	}
	request, _ := json.Marshal(map[string]any{"call": call, "name": name, "properties": map[string]string{
		"uri": uri, "jdbc.user": d.User, "jdbc.schema-version": version, "warehouse": warehouse,
	}})
	return c.dialog.Ask(string(request))
}
