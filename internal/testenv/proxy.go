package testenv

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Fault is what a Proxy does to one request.
type Fault int

// The faults. Only Pass and DelayReply leave the connection usable.
const (
	Pass         Fault = iota
	CutBefore          // close the connection; the server never sees the request
	CutAfter           // forward the request and close at once, perhaps before the server acts
	DropReply          // forward the request, and close when the server starts its reply
	DelayReply         // forward the request, and hold the reply for the proxy's delay
	DelayRequest       // close on the client now, and deliver the request after the proxy's delay
	Hang               // neither forward nor answer, until the client gives up
	HangAfter          // forward the request, and never answer
)

// An Injector chooses the fault for the bytes of one read from a client. A request of a few
// kilobytes is one read, so it can be recognised by its Thrift method, HTTP path or SQL text.
type Injector func(request []byte) Fault

// RandomFaults gives the stated share of requests one of the faults, in an order fixed by the seed.
func RandomFaults(seed uint64, share float64, faults ...Fault) Injector {
	random := rand.New(rand.NewPCG(seed, 0))
	return func([]byte) Fault {
		if random.Float64() >= share {
			return Pass
		}
		return faults[random.IntN(len(faults))]
	}
}

// A Proxy forwards TCP connections of any request-and-reply protocol, and injects faults.
type Proxy struct {
	Addr string // host:port

	target string
	delay  atomic.Int64
	// replied counts the bytes that the server has sent.
	replied atomic.Int64

	mu     sync.Mutex
	inject Injector
	live   context.Context // ends at the next CutAll
	cut    context.CancelFunc
}

// StartProxy forwards to target, a host:port, until t ends. It starts with no faults and a delay of 200 ms.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", Loopback("0"))
	must(t, err)
	p := &Proxy{Addr: listener.Addr().String(), target: target}
	p.live, p.cut = context.WithCancel(context.Background())
	p.SetDelay(200 * time.Millisecond)
	t.Cleanup(func() {
		_ = listener.Close()
		p.CutAll()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// Inject sets the injector, which is never called concurrently. Nil lets everything pass.
func (p *Proxy) Inject(inject Injector) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inject = inject
}

// SetDelay sets how long DelayReply and DelayRequest wait.
func (p *Proxy) SetDelay(d time.Duration) { p.delay.Store(int64(d)) }

// ReplyBytes returns how many bytes the server has sent so far.
func (p *Proxy) ReplyBytes() int64 { return p.replied.Load() }

// CutAll closes every open connection.
func (p *Proxy) CutAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.live, p.cut = context.WithCancel(context.Background())
}

func (p *Proxy) choose(request []byte) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inject == nil {
		return Pass
	}
	return p.inject(request)
}

func (p *Proxy) wait() { time.Sleep(time.Duration(p.delay.Load())) }

// A link is one proxied connection.
type link struct {
	*Proxy
	client, server net.Conn
	replyFault     atomic.Int64 // what to do with the server's next bytes
}

func (p *Proxy) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	l := &link{Proxy: p, client: client, server: server}
	defer l.close()
	p.mu.Lock()
	stop := context.AfterFunc(p.live, l.close)
	p.mu.Unlock()
	defer stop()
	go l.forwardReplies()
	l.forwardRequests()
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

func (l *link) forwardRequests() {
	buffer := make([]byte, 64<<10)
	for {
		n, err := l.client.Read(buffer)
		if err != nil {
			return
		}
		request := buffer[:n]
		switch fault := l.choose(request); fault {
		case CutBefore:
			return
		case Hang:
			_, _ = io.Copy(io.Discard, l.client)
			return
		case CutAfter, DelayRequest:
			l.deliverAfterCut(request, fault)
			return
		case DropReply, DelayReply, HangAfter:
			l.replyFault.Store(int64(fault))
		}
		if _, err := l.server.Write(request); err != nil {
			return
		}
	}
}

// deliverAfterCut closes on the client, and still lets the server read and answer the whole request.
func (l *link) deliverAfterCut(start []byte, fault Fault) {
	_ = l.client.SetReadDeadline(time.Now().Add(5 * time.Millisecond))
	rest, _ := io.ReadAll(l.client)
	_ = l.client.Close()
	if fault == DelayRequest {
		l.wait()
	}
	_, _ = l.server.Write(append(start, rest...))
	l.wait() // an HTTP server abandons a request whose connection has closed
}

func (l *link) forwardReplies() {
	defer func() { _ = l.client.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		n, err := l.server.Read(buffer)
		if err != nil {
			return
		}
		l.replied.Add(int64(n))
		switch Fault(l.replyFault.Swap(int64(Pass))) {
		case DropReply:
			return
		case HangAfter:
			_, _ = io.Copy(io.Discard, l.server)
			return
		case DelayReply:
			l.wait()
		}
		if _, err := l.client.Write(buffer[:n]); err != nil {
			return
		}
	}
}
