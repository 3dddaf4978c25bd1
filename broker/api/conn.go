package api

import (
	"context"
	"net"
	"net/http"
)

// serverBuffer is what net/http collects before it writes.
const serverBuffer = 4 << 10

// Serve is server.Serve, with one write for each answer of WriteParts over plain HTTP. net/http needs two or three for
// a table, and each costs as much as authenticating, authorizing and auditing its load.
func Serve(server *http.Server, listener net.Listener) error {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	return server.Serve(joiningListener{listener})
}

type connKey struct{}

type joiningListener struct{ net.Listener }

func (l joiningListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if plain, ok := conn.(*net.TCPConn); ok {
		return &joiningConn{TCPConn: plain}, err
	}
	return conn, err
}

// joiningConn collects what is written while it has parts.
type joiningConn struct {
	*net.TCPConn
	parts  [][]byte
	held   net.Buffers
	copies []byte
}

// writeJoined reports whether it could write the parts. It cannot over TLS, or to a writer that keeps the answer.
func (x *Exchange) writeJoined(parts [][]byte) bool {
	conn, joins := x.Context().Value(connKey{}).(*joiningConn)
	flusher, sends := x.ResponseWriter.(http.Flusher)
	if !joins || !sends {
		return false
	}
	conn.parts = append(conn.parts, parts...)
	for _, part := range parts {
		_, _ = x.Write(part) // it only collects
	}
	flusher.Flush()
	conn.release()
	return true
}

// Write copies all but the rest of a part, which net/http passes on as it is and which outlives release.
func (c *joiningConn) Write(data []byte) (int, error) {
	if len(c.parts) == 0 || len(data) == 0 {
		return c.TCPConn.Write(data)
	}
	for _, part := range c.parts {
		if len(part) > 0 && &part[len(part)-1] == &data[len(data)-1] {
			c.held = append(c.held, data)
			return len(data), nil
		}
	}
	c.copies = append(c.copies, data...)
	c.held = append(c.held, c.copies[len(c.copies)-len(data):])
	return len(data), nil
}

func (c *joiningConn) release() {
	held := c.held
	if _, err := c.held.WriteTo(c.TCPConn); err != nil {
		_ = c.Close() // net/http believes that the answer went out
	}
	clear(c.parts)
	clear(held)
	c.parts, c.held, c.copies = c.parts[:0], held[:0], c.copies[:0]
}
