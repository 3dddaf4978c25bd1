package admission

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// port plays the HTTP server itself, so that every step happens in order.
type port struct {
	*testing.T
	net.Listener
}

func listen(t *testing.T, open, bytes int) port {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = inner.Close() })
	return port{t, NewConnections(open, bytes).Listener(inner)}
}

// connect returns the server's end of a new connection, from which it has read some bytes.
func (p port) connect(bytes int) net.Conn {
	client, err := net.Dial("tcp", p.Addr().String())
	require.NoError(p, err)
	conn, err := p.Accept()
	require.NoError(p, err)
	p.Cleanup(func() { _, _ = client.Close(), conn.Close() })
	_, err = client.Write(make([]byte, bytes))
	require.NoError(p, err)
	_, _ = io.ReadFull(conn, make([]byte, bytes))
	return conn
}

func authenticate(conn net.Conn) net.Conn {
	Vouch(ConnContext(context.Background(), conn))
	return conn
}

func finish(conn net.Conn) net.Conn {
	ConnState(conn, http.StateIdle)
	return conn
}

func areOpen(conns ...net.Conn) (open []bool) {
	for _, conn := range conns {
		_, err := conn.Write([]byte("x"))
		open = append(open, err == nil)
	}
	return open
}

func TestTheOldestStrangerMakesRoom(t *testing.T) {
	p := listen(t, 4, 100)
	busy, idle := authenticate(p.connect(1)), finish(authenticate(p.connect(1)))
	refused, silent := finish(p.connect(1)), p.connect(0)
	newcomer := p.connect(0)
	assert.Equal(t, []bool{true, true, false, true, true}, areOpen(busy, idle, refused, silent, newcomer))

	require.NoError(t, newcomer.Close())
	assert.Equal(t, []bool{true, true}, areOpen(p.connect(0), silent), "a closed connection gives back its place")
}

func TestIdleKnownConnectionsCannotLockOutANewcomer(t *testing.T) {
	p := listen(t, 8, 100)
	busy, idlest := authenticate(p.connect(1)), finish(authenticate(p.connect(1)))
	for range 6 {
		finish(authenticate(p.connect(1)))
	}
	assert.Equal(t, []bool{true, true, false}, areOpen(p.connect(0), busy, idlest))
}

func TestTheLargestUnauthenticatedRequestMakesRoom(t *testing.T) {
	p := listen(t, 8, 100)
	vouched, finished := authenticate(p.connect(90)), finish(p.connect(90))
	small, large := p.connect(20), p.connect(70)
	assert.Equal(t, []bool{true, true, true, true, false}, areOpen(p.connect(20), vouched, finished, small, large))
}
