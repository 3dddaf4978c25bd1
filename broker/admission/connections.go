package admission

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
)

// Connections bounds what clients hold before they have authenticated: connections, and the bytes of their requests.
//
// It never stops accepting, which would let idle strangers lock everyone out. It closes the connection that is least
// likely to be missed, and never one whose request has authenticated.
type Connections struct {
	maxOpen, maxUnvouchedBytes int

	mu                   sync.Mutex
	open, unvouchedBytes int
	// strangers have never authenticated, and known ones are between two authenticated requests. The oldest is in front.
	strangers, known list.List
	shed             int64
}

// NewConnections has room for a number of connections, and for a number of bytes in requests not yet authenticated.
func NewConnections(open, unvouchedBytes int) *Connections {
	return &Connections{maxOpen: open, maxUnvouchedBytes: unvouchedBytes}
}

// Listener counts the connections of a TCP listener. Their server must have ConnContext and ConnState as its hooks.
func (c *Connections) Listener(inner net.Listener) net.Listener { return listener{inner, c} }

// Shed counts the connections that were closed to make room.
func (c *Connections) Shed() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shed
}

type listener struct {
	net.Listener
	all *Connections
}

func (l listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &Conn{TCPConn: inner.(*net.TCPConn), all: l.all}
	conn.update(func(c *Connections) *Conn {
		c.open++
		conn.moveTo(&c.strangers)
		if c.open <= c.maxOpen {
			return nil
		}
		// Newcomers keep an eighth of the places, or idle known connections would leave them to push out one another.
		if c.strangers.Len() <= c.maxOpen/8 && c.known.Len() > 0 {
			return c.known.Front().Value.(*Conn)
		}
		return c.strangers.Front().Value.(*Conn)
	})
	return conn, nil
}

// Conn is a connection that is counted.
type Conn struct {
	*net.TCPConn
	all *Connections

	// The rest is guarded by all.mu. queue is nil while an authenticated request is in flight.
	queue          *list.List
	place          *list.Element
	unvouchedBytes int
	closed         bool
}

// update changes the counts unless the connection is closed, and sheds the one that change returns.
func (conn *Conn) update(change func(*Connections) (victim *Conn)) {
	c := conn.all
	var victim *Conn
	c.mu.Lock()
	if !conn.closed {
		if victim = change(c); victim != nil {
			c.shed++
			victim.forget()
		}
	}
	c.mu.Unlock()
	if victim != nil {
		_ = victim.TCPConn.Close()
	}
}

// moveTo also ends the count of the present request's bytes.
func (conn *Conn) moveTo(queue *list.List) {
	conn.all.unvouchedBytes -= conn.unvouchedBytes
	conn.unvouchedBytes = 0
	if conn.queue != nil {
		conn.queue.Remove(conn.place)
	}
	if conn.queue = queue; queue != nil {
		conn.place = queue.PushBack(conn)
	}
}

func (conn *Conn) forget() {
	conn.moveTo(nil)
	conn.closed = true
	conn.all.open--
}

func (conn *Conn) Read(buffer []byte) (int, error) {
	count, err := conn.TCPConn.Read(buffer)
	if count > 0 {
		conn.update(func(c *Connections) *Conn {
			if conn.queue == nil {
				return nil
			}
			conn.unvouchedBytes += count
			if c.unvouchedBytes += count; c.unvouchedBytes <= c.maxUnvouchedBytes {
				return nil
			}
			return c.heaviest()
		})
	}
	return count, err
}

// heaviest holds at least as much as the last read added, so closing it is enough.
func (c *Connections) heaviest() (heaviest *Conn) {
	for _, queue := range []*list.List{&c.strangers, &c.known} {
		for place := queue.Front(); place != nil; place = place.Next() {
			if conn := place.Value.(*Conn); heaviest == nil || conn.unvouchedBytes > heaviest.unvouchedBytes {
				heaviest = conn
			}
		}
	}
	return heaviest
}

// Close gives back the connection's place.
func (conn *Conn) Close() error {
	conn.update(func(*Connections) *Conn { conn.forget(); return nil })
	return conn.TCPConn.Close()
}

// counted looks beneath TLS and other wrappers. It returns nil for a connection that no Listener accepted.
func counted(conn net.Conn) *Conn {
	for {
		switch layer := conn.(type) {
		case *Conn:
			return layer
		case interface{ NetConn() net.Conn }:
			conn = layer.NetConn()
		default:
			return nil
		}
	}
}

type connKey struct{}

// ConnContext is the hook of http.Server that lets Vouch find a request's connection.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, counted(conn))
}

// Vouch keeps the connection of an authenticated request open until its answer has been sent.
func Vouch(ctx context.Context) {
	if conn, _ := ctx.Value(connKey{}).(*Conn); conn != nil {
		conn.update(func(*Connections) *Conn { conn.moveTo(nil); return nil })
	}
}

// ConnState is the hook of http.Server that notes the end of each request.
func ConnState(wrapped net.Conn, state http.ConnState) {
	if conn := counted(wrapped); conn != nil && state == http.StateIdle {
		conn.update(func(c *Connections) *Conn {
			if conn.queue == &c.strangers {
				conn.moveTo(&c.strangers)
			} else {
				conn.moveTo(&c.known)
			}
			return nil
		})
	}
}
