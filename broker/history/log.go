package history

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"strconv"
	"sync"
	"time"
)

const (
	bufferSize    = 256 << 10
	flushInterval = 100 * time.Millisecond
)

// Log buffers lines for a moment, because a write for each would cost more than the load that it records.
type Log struct {
	// Archive is nil if no history is kept. It must be set before the first Record.
	Archive *Archive
	handler slog.Handler

	mu      sync.Mutex
	out     io.Writer
	buffer  *bufio.Writer
	pending bool
}

// New returns a Log that writes to out.
func New(out io.Writer) *Log {
	l := &Log{out: out, buffer: bufio.NewWriterSize(out, bufferSize)}
	l.handler = slog.NewJSONHandler((*lineWriter)(l), nil)
	return l
}

// Record writes an entry. If it is of a change, Record waits a moment for the store to have it.
func (l *Log) Record(e *Entry) {
	e.shorten()
	attrs := make([]slog.Attr, 0, 16)
	add := func(name, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(name, value))
		}
	}
	for _, field := range [...][2]string{
		{"request-id", e.RequestID}, {"realm", e.Realm}, {"principal", e.Principal}, {"actor", e.Actor}, {"operation", e.Operation},
		{"object", e.Object}, {"backend", e.Backend}, {"outcome", e.Outcome}, {"error", e.Error},
		{"client-id", e.ClientID}, {"address", e.Address}, {"user-agent", e.UserAgent},
	} {
		add(field[0], field[1])
	}
	if len(e.Subjects) > 0 {
		first := &e.Subjects[0]
		add("uuid", first.UUID)
		if first.Before != nil {
			attrs = append(attrs, first.Before.attr("before"))
		}
		if first.After != nil {
			attrs = append(attrs, first.After.attr("after"))
		}
	}
	if e.Credential != nil {
		attrs = append(attrs, slog.Any("credential", e.Credential))
	}
	record := slog.NewRecord(e.Time, slog.LevelInfo, "audit", 0)
	record.AddAttrs(attrs...)
	_ = l.handler.Handle(context.Background(), record) // lineWriter never fails
	if l.Archive != nil && !e.Archived {
		l.Archive.add(e)
	}
}

func (v *Version) attr(name string) slog.Attr {
	attrs := []slog.Attr{slog.String("metadata-file", v.MetadataFile)}
	if v.SnapshotID != 0 {
		attrs = append(attrs, slog.String("snapshot-id", strconv.FormatInt(v.SnapshotID, 10)))
	}
	return slog.GroupAttrs(name, attrs...)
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
