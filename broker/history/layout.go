package history

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"icebroker/internal/model"
	"icebroker/internal/store"
)

// The journal and the blocks hold JSON lines, compressed unless they are few. A record of either has entries of one
// minute only, and its name starts with that minute.
const (
	journalScope = "/history/journal"
	blocksScope  = "/history/blocks"
	// indexScope has a record for each term in each block. Its name is the term and then the block's name, and its
	// value has the number of each line with that term, in a byte.
	indexScope = "/history/index"
	blockLines = 256
)

// beginningKey holds the time from which nothing is missing, in Unix milliseconds.
var beginningKey = store.Key{Scope: "/history", Name: "beginning"}

// probeKey is written before a search, to learn whether the store takes writes.
var probeKey = store.Key{Scope: "/history", Name: "probe"}

// minute is the start of a record's name. Later minutes sort first.
type minute string

const minuteLength, lastMinute = 8, 1<<32 - 1

func minuteOf(t time.Time) minute {
	return minute(fmt.Sprintf("%08x", lastMinute-min(max(t.Unix()/60, 0), lastMinute)))
}

func minuteIn(name string) minute { return minute(name[:minuteLength]) }

func (m minute) start() time.Time {
	countdown, _ := strconv.ParseInt(string(m), 16, 64)
	return time.Unix((lastMinute-countdown)*60, 0)
}

// olderThan selects the records of a scope from before the minute of a given time.
func olderThan(scope string, t time.Time) store.Range {
	return store.Range{Scope: scope, After: string(minuteOf(t)) + "~"}
}

// With these options neither constructor can fail.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(128<<10), zstd.WithEncoderConcurrency(2))
	decompressor, _ = zstd.NewReader(nil)
)

// minCompressed spares a commit the compression of its one entry.
const minCompressed = 2 << 10

func encode(entries []*Entry) []byte {
	var lines bytes.Buffer
	for _, e := range entries {
		_ = json.MarshalWrite(&lines, e, jsontext.AllowInvalidUTF8(true)) // strings, numbers and times always encode
		lines.WriteByte('\n')
	}
	if lines.Len() < minCompressed {
		return lines.Bytes()
	}
	return compressor.EncodeAll(lines.Bytes(), nil)
}

// unpacked holds buffers for decode, because a search may open a hundred blocks for one line of each.
var unpacked = sync.Pool{New: func() any { return new([]byte) }}

// linesOf returns a record's lines. If it has to decompress them, it appends them to buffer.
func linesOf(record store.Record, buffer []byte) ([]byte, error) {
	if !isCompressed(record) {
		return record.Value, nil
	}
	lines, err := decompressor.DecodeAll(record.Value, buffer)
	return lines, damaged(record, err)
}

func isCompressed(record store.Record) bool { return !bytes.HasPrefix(record.Value, []byte("{")) }

func damaged(record store.Record, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("the record %s of the history is damaged: %w", record.Name, cause)
}

// decode reads the lines that are wanted, or all if that is nil.
func decode(record store.Record, wanted func(number byte, line []byte) bool) (entries []*Entry, _ error) {
	buffer := unpacked.Get().(*[]byte)
	defer unpacked.Put(buffer)
	lines, err := linesOf(record, (*buffer)[:0])
	if isCompressed(record) {
		*buffer = lines
	}
	for number := byte(0); len(lines) > 0 && err == nil; number++ {
		var line []byte
		line, lines, _ = bytes.Cut(lines, []byte("\n"))
		if wanted == nil || wanted(number, line) {
			e := new(Entry)
			entries, err = append(entries, e), damaged(record, json.Unmarshal(line, e))
		}
	}
	return entries, err
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// term is something by which the entries of a realm can be found.
type term struct{ realm, field, value string }

// The fields of terms.
const (
	byRealm     = "realm"
	byPrincipal = "principal"
	byOperation = "operation"
	byOutcome   = "outcome"
	byPath      = "path"
	byUUID      = "uuid"
	// byTenancy finds the entries in which an object took or left a name.
	byTenancy = "tenancy"
)

func (t term) prefix() string { return digest([]byte(t.realm + "\x00" + t.field + "\x00" + t.value)) }

// trace is a text that the line of every entry with the term contains. It spares a search the parsing of most others.
func (t term) trace() []byte {
	value := t.value
	switch t.field {
	case byRealm:
		value = t.realm
	case byPath, byTenancy:
		value = value[strings.LastIndexByte(value, '\x1f')+1:] // the last level of a Namespace's Key
	}
	quoted, _ := jsontext.AppendQuote(nil, value) // it replaces invalid UTF-8 as encode does
	return quoted[1:]
}

// eachTerm may visit a term more than once.
func (e *Entry) eachTerm(visit func(term)) {
	add := func(field, value string) {
		if value != "" {
			visit(term{e.Realm, field, value})
		}
	}
	addPaths := func(path model.Namespace) {
		for depth := range path {
			add(byPath, path[:depth+1].Key())
		}
	}
	visit(term{realm: e.Realm, field: byRealm})
	add(byPrincipal, e.Principal)
	add(byPrincipal, e.Actor)
	add(byPrincipal, e.ClientID)
	add(byOperation, e.Operation)
	add(byOutcome, e.Outcome)
	for _, subject := range e.Subjects {
		path := PathOf(subject.Securable)
		addPaths(path)
		add(byUUID, subject.UUID)
		if subject.Effect != "" && subject.Effect != Committed {
			add(byTenancy, path.Key())
		}
		if subject.To != nil {
			addPaths(PathOf(*subject.To))
			add(byTenancy, PathOf(*subject.To).Key())
		}
	}
}

// indexOf returns the index records of a block.
func indexOf(block string, entries []*Entry) []store.Write {
	lines := map[term][]byte{}
	for number, e := range entries {
		e.eachTerm(func(t term) {
			if known := lines[t]; len(known) == 0 || known[len(known)-1] != byte(number) {
				lines[t] = append(known, byte(number))
			}
		})
	}
	writes := make([]store.Write, 0, len(lines))
	for t, numbers := range lines {
		writes = append(writes, store.Write{Key: store.Key{Scope: indexScope, Name: t.prefix() + block}, Expect: store.Any, Value: numbers})
	}
	return writes
}

// merge joins the entries of one minute that have the same ID, and sorts them, newest first.
func merge(entries []*Entry) []*Entry {
	byID := make(map[string]*Entry, len(entries))
	merged := entries[:0]
	for _, e := range entries {
		known := byID[e.ID]
		if known == nil {
			byID[e.ID], merged = e, append(merged, e)
			continue
		}
		if e.isCounted() {
			count := known.Count + e.Count
			if e.Time.Before(known.Time) {
				*known = *e
			}
			known.Count = count
		}
	}
	slices.SortFunc(merged, func(a, b *Entry) int { return cmp.Or(b.Time.Compare(a.Time), strings.Compare(a.ID, b.ID)) })
	return merged
}
