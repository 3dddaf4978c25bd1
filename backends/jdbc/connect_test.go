package jdbc

import (
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"icebroker/internal/settings"
)

func TestTheServersOwnPostgresSettingsStayIn(t *testing.T) {
	t.Setenv("PGPASSWORD", "the-stores-password")
	t.Setenv("PGOPTIONS", "-c search_path=store")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	db, err := openDatabase(&settings.Connection{
		URI: "postgres://" + listener.Addr().String() + "/lake?sslmode=disable&currentSchema=ice", Auth: &settings.Auth{HiveAuth: settings.HiveAuth{User: "u"}},
	})
	require.NoError(t, err)
	defer db.pool.Close()
	var client errgroup.Group
	client.Go(db.pool.Ping)

	socket, err := listener.Accept()
	require.NoError(t, err)
	server := pgproto3.NewBackend(socket, socket)
	startup, err := server.ReceiveStartupMessage()
	require.NoError(t, err)
	require.Equal(t, map[string]string{"user": "u", "database": "lake", "search_path": "ice", "application_name": "icebroker", "client_encoding": "UTF8"},
		startup.(*pgproto3.StartupMessage).Parameters)
	server.Send(&pgproto3.AuthenticationCleartextPassword{})
	require.NoError(t, server.Flush())
	password, err := server.Receive()
	require.NoError(t, err)
	require.Equal(t, &pgproto3.PasswordMessage{}, password)
	require.NoError(t, socket.Close())
	require.Error(t, client.Wait())
}
