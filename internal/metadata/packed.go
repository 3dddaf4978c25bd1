package metadata

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// A cache holds many files, so their partition values and statistics are packed into strings.

// Optional is a value in Iceberg's binary form, or none.
type Optional struct {
	Bytes string
	Valid bool
}

// Partition is a file's partition values. Numbers are widened to 8 bytes and decimals have no padding, so equal
// partitions are equal strings, also after a column's type was promoted.
type Partition string

// Value returns the value of the field at a position. It is not Valid for a null.
func (p Partition) Value(position int) (value Optional) {
	packed := unpacker(p)
	for range position + 1 {
		value = packed.optional()
	}
	return value
}

// Stats are the statistics of a file's columns.
type Stats string

// ColumnStats are those of one column. A count that the file lacks is Unset.
type ColumnStats struct {
	Size, Values, Nulls, NaNs int64
	Lower, Upper              Optional
}

var noStats = ColumnStats{Size: Unset, Values: Unset, Nulls: Unset, NaNs: Unset}

// Of returns the statistics of a column.
func (s Stats) Of(id int32) ColumnStats {
	for column, packed := range s.columns() {
		if column == id {
			return ColumnStats{packed.count(), packed.count(), packed.count(), packed.count(), packed.optional(), packed.optional()}
		}
	}
	return noStats
}

func (s Stats) columns() iter.Seq2[int32, unpacker] {
	return func(yield func(int32, unpacker) bool) {
		for packed := unpacker(s); packed != "" && yield(int32(packed.number()), unpacker(packed.optional().Bytes)); {
		}
	}
}

// unpacker is what is left to read of a string that a packer made.
type unpacker string

func (u *unpacker) number() (number uint64) {
	for shift := 0; ; shift += 7 {
		next := (*u)[0]
		*u, number = (*u)[1:], number|uint64(next&0x7f)<<shift
		if next < 0x80 {
			return number
		}
	}
}

func (u *unpacker) count() int64 { return int64(u.number()) - 1 }

func (u *unpacker) optional() Optional {
	length := u.count()
	if length == Unset {
		return Optional{}
	}
	value := Optional{string((*u)[:length]), true}
	*u = (*u)[length:]
	return value
}

// packer keeps its buffers from one file to the next.
type packer struct {
	packed, column []byte
	ids            []int32
	columns        []ColumnStats
}

func appendCount(packed []byte, count int64) []byte {
	return binary.AppendUvarint(packed, uint64(max(count, Unset))+1)
}

func appendBytes[T string | []byte](packed []byte, value T) []byte {
	return append(appendCount(packed, int64(len(value))), value...)
}

func appendOptional(packed []byte, value Optional) []byte {
	if !value.Valid {
		return appendCount(packed, Unset)
	}
	return appendBytes(packed, value.Bytes)
}

func (p *packer) partition(fields []storedPartitionField, values map[string]any) Partition {
	p.packed = p.packed[:0]
	for _, field := range fields {
		p.packed = appendOptional(p.packed, binaryForm(values[field.name], field.logicalType))
	}
	return Partition(p.packed)
}

func binaryForm(value any, logicalType string) Optional {
	var bits uint64
	switch value := value.(type) {
	case bool:
		if value {
			return Optional{"\x01", true}
		}
		return Optional{"\x00", true}
	case int32:
		return binaryForm(int64(value), logicalType)
	case int64:
		if strings.HasSuffix(logicalType, "-millis") {
			value *= 1000
		}
		bits = uint64(value)
	case float32:
		return binaryForm(float64(value), logicalType)
	case float64:
		if math.IsNaN(value) {
			value = math.NaN() // one of its many forms
		}
		bits = math.Float64bits(value)
	case string:
		if logicalType == "uuid" {
			if id, err := uuid.Parse(value); err == nil {
				value = string(id[:])
			}
		}
		return Optional{value, true}
	case []byte:
		for logicalType == "decimal" && len(value) > 1 && int8(value[0]) == int8(value[1])>>7 {
			value = value[1:]
		}
		return Optional{string(value), true}
	default:
		return Optional{}
	}
	return Optional{string(binary.LittleEndian.AppendUint64(nil, bits)), true}
}

func (p *packer) stats(file *storedFile) Stats {
	p.ids = appendIDs(p.ids[:0], file.ColumnSizes, file.ValueCounts, file.NullCounts, file.NaNCounts)
	p.ids = appendIDs(p.ids, file.LowerBounds, file.UpperBounds)
	slices.Sort(p.ids)
	p.ids, p.columns = slices.Compact(p.ids), p.columns[:0]
	for range p.ids {
		p.columns = append(p.columns, noStats)
	}
	spread(p, file.ColumnSizes, func(c *ColumnStats, size int64) { c.Size = size })
	spread(p, file.ValueCounts, func(c *ColumnStats, count int64) { c.Values = count })
	spread(p, file.NullCounts, func(c *ColumnStats, count int64) { c.Nulls = count })
	spread(p, file.NaNCounts, func(c *ColumnStats, count int64) { c.NaNs = count })
	spread(p, file.LowerBounds, func(c *ColumnStats, bound string) { c.Lower = Optional{bound, true} })
	spread(p, file.UpperBounds, func(c *ColumnStats, bound string) { c.Upper = Optional{bound, true} })

	p.packed = p.packed[:0]
	for i, column := range p.columns {
		p.column = p.column[:0]
		for _, count := range [...]int64{column.Size, column.Values, column.Nulls, column.NaNs} {
			p.column = appendCount(p.column, count)
		}
		p.column = appendOptional(appendOptional(p.column, column.Lower), column.Upper)
		p.packed = appendBytes(binary.AppendUvarint(p.packed, uint64(uint32(p.ids[i]))), p.column)
	}
	return Stats(p.packed)
}

func appendIDs[V any](ids []int32, lists ...[]storedMetric[V]) []int32 {
	for _, metrics := range lists {
		for _, metric := range metrics {
			ids = append(ids, metric.ID)
		}
	}
	return ids
}

// spread hands each metric to its column.
func spread[V any](p *packer, metrics []storedMetric[V], set func(*ColumnStats, V)) {
	for _, metric := range metrics {
		at, _ := slices.BinarySearch(p.ids, metric.ID)
		set(&p.columns[at], metric.Value)
	}
}
