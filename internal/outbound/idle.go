package outbound

import (
	"slices"
	"sync"
	"time"
)

// IdlePool keeps connections between uses, and closes each one when its time is up. It neither dials nor limits the
// connections in use, and it needs no goroutine, so a pool that nobody closes leaves nothing behind.
type IdlePool[C any] struct {
	limit     int
	closeConn func(C)

	mu     sync.Mutex
	idle   []*idleConn[C] // the most recently used is last
	closed bool
}

type idleConn[C any] struct {
	conn   C
	expiry *time.Timer
}

// NewIdlePool returns a pool that keeps at most limit connections. It never holds its lock while it calls closeConn.
func NewIdlePool[C any](limit int, closeConn func(C)) *IdlePool[C] {
	return &IdlePool[C]{limit: limit, closeConn: closeConn}
}

// Take removes and returns the most recently used connection, if there is one.
func (p *IdlePool[C]) Take() (conn C, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return conn, false
	}
	last := p.idle[len(p.idle)-1]
	p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
	last.expiry.Stop()
	return last.conn, true
}

// Put keeps a connection for at most keepFor. It closes the connection instead if there is no time left, or if the
// pool is full or closed.
func (p *IdlePool[C]) Put(conn C, keepFor time.Duration) {
	p.mu.Lock()
	keep := keepFor > 0 && !p.closed && len(p.idle) < p.limit
	if keep {
		entry := &idleConn[C]{conn: conn}
		entry.expiry = time.AfterFunc(keepFor, func() { p.expire(entry) })
		p.idle = append(p.idle, entry)
	}
	p.mu.Unlock()
	if !keep {
		p.closeConn(conn)
	}
}

func (p *IdlePool[C]) expire(entry *idleConn[C]) {
	p.mu.Lock()
	i := slices.Index(p.idle, entry)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		p.closeConn(entry.conn)
	}
}

// CloseIdle closes the connections that the pool holds now.
func (p *IdlePool[C]) CloseIdle() {
	for conn, found := p.Take(); found; conn, found = p.Take() {
		p.closeConn(conn)
	}
}

// Close closes the idle connections, and makes Put close those that are still in use.
func (p *IdlePool[C]) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.CloseIdle()
}
