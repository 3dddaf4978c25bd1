// Package memory keeps the files that a server reads, and what it decodes from them, within the memory that it has.
//
// Whoever is about to allocate by a size that a table's writer chose calls Reserve first. The reservation covers the work
// only. What the work leaves behind counts as part of the heap, for as long as anything holds it.
//
// There is no limit until SetLimit is called. It may import internal/fault.
package memory

import (
	"errors"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"icebroker/internal/fault"
)

const (
	// unmetered is a size that costs no more than any request does.
	unmetered = 64 << 10
	// idleHeap allows for all that is neither cached nor in flight.
	idleHeap = 32 << 20

	patience     = 5 * time.Second
	pollInterval = 10 * time.Millisecond
)

var process atomic.Pointer[gate]

// SetLimit says how many bytes the process has, and how many of them its cache may keep.
func SetLimit(total, cache int64) { process.Store(newGate(total, cache)) }

// Reserve waits briefly for room to allocate some bytes. It returns fault.TooLarge for more than this server ever has room
// for, and fault.Unavailable if the room does not come. what begins a sentence, as in "Reading s3://…".
func Reserve(bytes int, what string) (release func(), _ error) {
	return process.Load().reserve(int64(bytes), what)
}

// Check returns the fault.TooLarge that Reserve would.
func Check(bytes int, what string) error { return process.Load().check(int64(bytes), what) }

// IsShort reports whether err is a refusal by this package.
func IsShort(err error) bool { return errors.Is(err, errShort) }

var errShort = errors.New("not enough memory")

// gate admits allocations while the heap has room for them. A nil gate admits all.
type gate struct {
	// ceiling is for the heap. The rest of the memory is for stacks, the program, and pages that are partly used.
	ceiling int64
	// margin is what a large reservation leaves free, so that smaller ones pass it.
	margin int64
	// largest lets one request hold a file and decode it while the cache is full.
	largest  int64
	patience time.Duration
	heap     func() int64
	collect  func()

	mu             sync.Mutex
	reserved       int64
	collecting     bool
	nextCollection time.Time
}

func newGate(total, cache int64) *gate {
	g := &gate{ceiling: total / 4 * 3, patience: patience, heap: heapBytes, collect: runtime.GC}
	g.margin = g.ceiling / 16
	g.largest = max((g.ceiling-cache-idleHeap-g.margin)/2, g.margin)
	return g
}

// heapBytes includes garbage that has not been collected yet.
func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func (g *gate) check(bytes int64, what string) error {
	if g == nil || bytes <= g.largest {
		return nil
	}
	return fault.TooLarge.Wrap(errShort, "%s takes more than the %d MiB that this server's memory allows for one file; "+
		"make the file smaller, or give the server more memory", what, g.largest>>20)
}

func nothing() {}

func (g *gate) reserve(bytes int64, what string) (release func(), _ error) {
	if g == nil || bytes <= unmetered {
		return nothing, nil
	}
	if err := g.check(bytes, what); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(g.patience); !g.take(bytes); {
		if time.Now().After(deadline) {
			return nil, fault.Unavailable.Wrap(errShort, "%s takes %d MiB of memory, which other requests are using; try again shortly", what, bytes>>20+1)
		}
		if !g.collectIfDue() {
			time.Sleep(pollInterval)
		}
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.reserved -= bytes
	}, nil
}

func (g *gate) take(bytes int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.heap()+g.reserved+bytes+min(bytes, g.margin) > g.ceiling {
		return false
	}
	g.reserved += bytes
	return true
}

// collectIfDue frees what finished requests have left. However many wait, it takes at most a fifth of the time.
func (g *gate) collectIfDue() bool {
	g.mu.Lock()
	began := time.Now()
	if g.collecting || began.Before(g.nextCollection) {
		g.mu.Unlock()
		return false
	}
	g.collecting = true
	g.mu.Unlock()

	g.collect()

	g.mu.Lock()
	defer g.mu.Unlock()
	g.collecting, g.nextCollection = false, time.Now().Add(max(4*time.Since(began), pollInterval))
	return true
}
