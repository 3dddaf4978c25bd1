package jdbc

import (
	"cmp"
	"crypto/tls"
	"database/sql"
	sqldriver "database/sql/driver"
	"strconv"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"icebroker/backends"
	"icebroker/internal/outbound"
	"icebroker/internal/settings"
)

const (
	// maxConnections is the default size of the pool. It leaves most of PostgreSQL's usual 100 to the engines.
	maxConnections = 16
	// abandonedAfter is when the database ends a transaction whose broker has gone silent, and so frees its rows.
	abandonedAfter = 30 * time.Second
	// maxIdleTime is shorter, because MySQL applies that limit to every idle connection.
	maxIdleTime = 20 * time.Second
)

func openDatabase(connection *settings.Connection) (*database, error) {
	address, err := connection.Database()
	if err != nil {
		return nil, err
	}
	secure, err := tlsConfig(connection, address)
	if err != nil {
		return nil, err
	}
	connect := postgresConnector
	if address.MySQL {
		connect = mysqlConnector
	}
	connector, err := connect(connection, address, secure)
	if err != nil {
		return nil, err
	}
	pool, size := sql.OpenDB(connector), cmp.Or(connection.MaxConcurrency, maxConnections)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(maxIdleTime)
	return &database{session{pool, address.MySQL}, pool}, nil
}

// tlsConfig returns nil if TLS is disabled.
func tlsConfig(connection *settings.Connection, address settings.Database) (*tls.Config, error) {
	config, err := connection.TLS.Config()
	if err != nil || address.SSLMode == settings.SSLDisable {
		return nil, err
	}
	config.ServerName = cmp.Or(config.ServerName, address.Host)
	config.InsecureSkipVerify = address.SSLMode != settings.SSLVerifyFull
	return config, nil
}

func postgresConnector(connection *settings.Connection, address settings.Database, secure *tls.Config) (sqldriver.Connector, error) {
	config, err := pgx.ParseConfig("sslmode=disable sslnegotiation=postgres target_session_attrs=any")
	if err != nil {
		return nil, err
	}
	// Parsing also reads PGPASSWORD and the like, which are for the broker's own store and must not go to an upstream.
	config.Host, config.Port, config.Database = address.Host, address.Port, address.Name
	config.User, config.Password = connection.Auth.User, string(connection.Auth.Password)
	config.RuntimeParams = map[string]string{"application_name": "icebroker", "client_encoding": "UTF8"}
	if address.Schema != "" {
		config.RuntimeParams["search_path"] = address.Schema
	}
	config.DialFunc, config.TLSConfig, config.Fallbacks = outbound.Dial, secure, nil
	if address.SSLMode == settings.SSLPrefer {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: address.Host, Port: address.Port}}
	}
	// A prepared statement would not survive a pooler, or an upgrade of the schema.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return stdlib.GetConnector(*config), nil
}

func mysqlConnector(connection *settings.Connection, address settings.Database, secure *tls.Config) (sqldriver.Connector, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", address.Address(), address.Name
	config.User, config.Passwd = connection.Auth.User, string(connection.Auth.Password)
	config.DialFunc, config.TLS, config.AllowFallbackToPlaintext = outbound.Dial, secure, address.SSLMode == settings.SSLPrefer
	config.Logger, config.InterpolateParams = &mysql.NopLogger{}, true
	config.ClientFoundRows = true // an update counts a row that it leaves as it was
	// The library's commit and rollback ignore their context.
	config.ReadTimeout = connection.Timeout.Or(backends.DefaultTimeout)
	config.WriteTimeout = config.ReadTimeout
	config.Params = map[string]string{
		"sql_mode":     "'STRICT_ALL_TABLES'", // or else a location that is too long is cut short
		"autocommit":   "1",                   // or else a connection reads from its first snapshot for ever
		"wait_timeout": strconv.Itoa(int(abandonedAfter.Seconds())),
	}
	return mysql.NewConnector(config)
}
