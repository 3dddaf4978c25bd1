package hive

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"strings"
	"time"
	"unicode"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/bridge"
	"icebroker/backends/hive/metastore"
	"icebroker/backends/hivetable"
)

// detail is how much of a table's metadata is copied into the metastore. What a metastore's database can hold depends
// on its age and character set, and only its refusal tells.
type detail bool

const (
	fullDetail detail = false
	// plainDetail is only short ASCII text.
	plainDetail detail = true
)

const (
	// The longest parameter that every metastore's database can hold, also one that was made before Hive 2.3.
	maxKey   = 256
	maxValue = 4000
	// maxPlainType is the limit of Hive 2.2 on a column's type.
	maxPlainType = 2000

	// refusalMemory is how long a table stays at plainDetail. A metastore retries for 20 seconds before it refuses.
	refusalMemory = time.Hour
)

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// leaveOutUnstorable keeps the pointer, and the parameters that the metastore holds already.
func (d detail) leaveOutUnstorable(table *hms.Table, stored map[string]string) {
	maps.DeleteFunc(table.Parameters, func(key, value string) bool {
		if key == hivetable.LocationKey || stored[key] == value {
			return false
		}
		return len(key) > maxKey || len(value) > maxValue || strings.ContainsRune(key+value, 0) || d == plainDetail && !isASCII(key+value)
	})
	if text := table.ViewOriginalText; d == plainDetail && (len(text) > maxValue || !isASCII(text)) {
		table.ViewOriginalText, table.ViewExpandedText = "", ""
	}
}

func (d detail) columns(all []*hms.FieldSchema) []*hms.FieldSchema {
	if d == fullDetail {
		return all
	}
	var plain []*hms.FieldSchema
	for _, column := range columnsBefore(all, func(c *hms.FieldSchema) bool { return len(c.Type) > maxPlainType || !isASCII(c.Name+c.Type) }) {
		if !isASCII(column.Comment) {
			column = &hms.FieldSchema{Name: column.Name, Type: column.Type}
		}
		plain = append(plain, column)
	}
	return plain
}

// inMostDetail writes a swap with the full copy. If the metastore answers with a failure and has changed nothing, it
// writes the swap with the plain copy, so that the copy never fails a commit.
func (d *driver) inMostDetail(ctx context.Context, c *exclusiveChange, swap bridge.Swap, columns []*hms.FieldSchema, write func(detail) error) error {
	key := c.id.Key()
	if refused, found := d.refusedCopies.Load(key); found {
		if time.Since(refused.(time.Time)) < refusalMemory {
			return write(plainDetail)
		}
		d.refusedCopies.Delete(key)
	}
	first := write(fullDetail)
	mayBeTheCopy := isInvalidChange(first) || is[*hms.MetaException](first) && !isModified(first) && !isDenied(first)
	if !mayBeTheCopy || isPlain(swap, columns) {
		return first
	}
	if now, err := d.read(ctx, c.id); err != nil || now.pointer() != c.current.pointer() || c.lock.confirm(ctx) != nil {
		return first
	}
	second := write(plainDetail)
	switch {
	case second == nil:
		d.refusedCopies.Store(key, time.Now())
		slog.WarnContext(ctx, "The metastore refused the full copy of a table's columns and properties, and took a plain one", "table", c.id.String(), "error", first)
	case !isInvalidChange(first) && !errors.Is(second, metastore.ErrNoReply):
		return first // its outcome counts as unknown, whatever the second's is
	}
	return second
}

// isPlain reports whether the plain copy is the same as the full one.
func isPlain(swap bridge.Swap, columns []*hms.FieldSchema) bool {
	copyIn := func(d detail) *hms.Table {
		table := &hms.Table{Parameters: map[string]string{}}
		applySwap(table, swap, append([]*hms.FieldSchema{}, d.columns(columns)...), d)
		return table
	}
	return reflect.DeepEqual(copyIn(fullDetail), copyIn(plainDetail))
}
