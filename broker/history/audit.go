// Package history writes one JSON line for every access decision.
//
// An Entry is one decision and its outcome. A Log buffers entries, and keeps the latest ones in memory to be shown.
//
// It may import internal.
package history

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"icebroker/internal/fault"
)

// The outcomes of a request.
const (
	Allowed = "allowed"
	Denied  = "denied"
	// Refused is an allowed request that got a 4xx answer, and Failed one that got a 5xx.
	Refused = "refused"
	Failed  = "failed"
)

// Entry is one decision and what came of it.
type Entry struct {
	Time      time.Time
	RequestID string
	Realm     string
	Principal string
	// Actor is the principal that acts for Principal, if any.
	Actor     string
	Operation string
	Object    string
	Catalog   string
	Backend   string
	Outcome   string
	// Error is the type of the error that the caller got.
	Error string
	// Credential describes what was vended or signed, if anything.
	Credential *Credential
}

// A name may have 25 KB, and a transaction 500 of them, so an entry's Object is shortened. A request that may have
// changed something gets the room to name all of an ordinary transaction's tables.
const (
	maxObjectSize        = 64 << 10
	maxRefusedObjectSize = 2 << 10
)

// AddObject names a further object of the same request.
func (e *Entry) AddObject(name string) { e.Object = fault.Shorten(e.Object+", "+name, maxObjectSize) }

// Credential is the scope of a storage credential.
type Credential struct {
	KeyID     string   `json:"key-id,omitempty"`
	Locations []string `json:"locations"`
	Write     bool     `json:"write"`
}

const (
	bufferSize    = 256 << 10
	flushInterval = 100 * time.Millisecond
	recentEntries = 2000
)

// Log buffers lines for a moment, because a write for each would cost more than the load that it records.
type Log struct {
	handler slog.Handler

	mu      sync.Mutex
	out     io.Writer
	buffer  *bufio.Writer
	pending bool
	recent  [recentEntries]Entry
	count   int
}

// New returns a Log that writes to out.
func New(out io.Writer) *Log {
	l := &Log{out: out, buffer: bufio.NewWriterSize(out, bufferSize)}
	l.handler = slog.NewJSONHandler((*lineWriter)(l), nil)
	return l
}

// Record writes an entry.
func (l *Log) Record(e *Entry) {
	short := *e
	short.Object = fault.Shorten(e.Object, maxRefusedObjectSize)
	object := short.Object
	if e.Outcome == Allowed || e.Outcome == Failed {
		object = fault.Shorten(e.Object, maxObjectSize)
	}
	attrs := make([]slog.Attr, 0, 10)
	for _, field := range [...][2]string{
		{"request-id", e.RequestID}, {"realm", e.Realm}, {"principal", e.Principal}, {"actor", e.Actor}, {"operation", e.Operation},
		{"object", object}, {"backend", e.Backend}, {"outcome", e.Outcome}, {"error", e.Error},
	} {
		if field[1] != "" {
			attrs = append(attrs, slog.String(field[0], field[1]))
		}
	}
	if e.Credential != nil {
		attrs = append(attrs, slog.Any("credential", e.Credential))
	}
	record := slog.NewRecord(e.Time, slog.LevelInfo, "audit", 0)
	record.AddAttrs(attrs...)
	_ = l.handler.Handle(context.Background(), record) // lineWriter never fails

	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent[l.count%recentEntries] = short
	l.count++
}

// Recent returns a realm's entries among the last ones that this process recorded, newest first.
func (l *Log) Recent(realm string) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	var entries []Entry
	for i := l.count - 1; i >= max(l.count-recentEntries, 0); i-- {
		if entry := l.recent[i%recentEntries]; entry.Realm == realm {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Flush writes what is buffered.
func (l *Log) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = false
	l.flush()
}

func (l *Log) flush() {
	if err := l.buffer.Flush(); err != nil {
		slog.Error("audit lines were lost", "error", err)
		l.buffer.Reset(l.out)
	}
}

// lineWriter hands on whole lines only, so that a log rotates between them.
type lineWriter Log

func (w *lineWriter) Write(line []byte) (int, error) {
	l := (*Log)(w)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(line) > l.buffer.Available() {
		l.flush()
	}
	_, _ = l.buffer.Write(line) // the next flush reports a failure
	if !l.pending {
		l.pending = true
		time.AfterFunc(flushInterval, l.Flush)
	}
	return len(line), nil
}
