package plain

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	parquetmeta "github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/iceberg-go"
)

// maxBoundLength keeps long texts out of manifests. A column with a longer bound has none.
const maxBoundLength = 64

// statistics hold for all the row groups of a file. Whatever one of them lacks is nil.
type statistics struct {
	Nulls *int64 `json:"nulls,omitempty"`
	Lower *bound `json:"lower,omitempty"`
	Upper *bound `json:"upper,omitempty"`
}

// bound is a text, or a whole number: days, microseconds, or a decimal without its point.
type bound struct {
	Number *big.Int `json:"number,omitzero"`
	Text   string   `json:"text,omitempty"`
}

func (b *bound) compare(other *bound) int {
	if b.Number != nil {
		return b.Number.Cmp(other.Number)
	}
	return bytes.Compare([]byte(b.Text), []byte(other.Text))
}

func statisticsOf(file *parquetmeta.FileMetaData, index int, column field) (all statistics) {
	all.Nulls = new(int64)
	isBounded := true
	for i, group := range file.RowGroups {
		stored := group.Columns[index].MetaData.Statistics
		isCounted := stored != nil && stored.IsSetNullCount() && stored.GetNullCount() >= 0 && stored.GetNullCount() <= group.NumRows
		switch {
		case group.NumRows == 0:
			continue
		case !isCounted:
			all.Nulls = nil
		case all.Nulls != nil:
			*all.Nulls += stored.GetNullCount()
		}
		if !isBounded || isCounted && stored.GetNullCount() == group.NumRows {
			continue
		}
		lower, upper := boundsOf(file, i, index, column)
		if isBounded = lower != nil && upper != nil && lower.compare(upper) <= 0; !isBounded {
			all.Lower, all.Upper = nil, nil
			continue
		}
		if all.Lower == nil || lower.compare(all.Lower) < 0 {
			all.Lower = lower
		}
		if all.Upper == nil || upper.compare(all.Upper) > 0 {
			all.Upper = upper
		}
	}
	return all
}

// boundsOf relies on the library to know which writers sorted which types wrongly.
func boundsOf(file *parquetmeta.FileMetaData, group, index int, column field) (lower, upper *bound) {
	chunk, err := file.RowGroup(group).ColumnChunk(index)
	if err != nil {
		return nil, nil
	}
	stats, err := chunk.Statistics()
	if err != nil || stats == nil || !stats.HasMinMax() {
		return nil, nil
	}
	// Without an order, a footer has only the older bounds, which compare bytes as signed.
	isBytes := chunk.Type() == parquet.Types.ByteArray || chunk.Type() == parquet.Types.FixedLenByteArray
	stored := file.RowGroups[group].Columns[index].MetaData.Statistics
	low, high := stored.Min, stored.Max
	if stats.Descr().ColumnOrder() == parquet.ColumnOrders.TypeDefinedOrder {
		low, high = stored.MinValue, stored.MaxValue
	} else if isBytes {
		return nil, nil
	}
	return decodeBound(low, column, isBytes), decodeBound(high, column, isBytes)
}

// decodeBound gives floats none, because footers do not say whether there is a NaN, which Spark sorts above every number.
func decodeBound(plain []byte, column field, isBytes bool) *bound {
	if plain == nil || len(plain) > maxBoundLength {
		return nil
	}
	if column.Kind == kindString && utf8.Valid(plain) {
		return &bound{Text: string(plain)}
	}
	if len(plain) == 0 || !slices.Contains([]string{kindInt, kindLong, kindDate, kindDecimal, kindMillis, kindMicros}, column.Kind) {
		return nil
	}
	if plain = slices.Clone(plain); !isBytes {
		slices.Reverse(plain)
	}
	number := new(big.Int).SetBytes(plain)
	if int8(plain[0]) < 0 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(plain))))
	}
	if column.Kind == kindMillis {
		number.Mul(number, big.NewInt(1000))
	}
	return &bound{Number: number}
}

// encode gives Iceberg's binary form for a column of the table, or nil.
func (b *bound) encode(column field) []byte {
	switch {
	case column.Kind == kindString && column.Size == 0: // Spark pads a char as it reads
		return append([]byte{}, b.Text...)
	case b.Number == nil:
		return nil
	case column.Kind == kindDecimal:
		value, err := decimalOf(b.Number, column)
		if err != nil {
			return nil
		}
		encoded, _ := iceberg.DecimalLiteral(value).MarshalBinary()
		return encoded
	case !b.Number.IsInt64():
		return nil
	case column.Kind == kindInt || column.Kind == kindDate:
		return binary.LittleEndian.AppendUint32(nil, uint32(b.Number.Int64()))
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(b.Number.Int64()))
}

// Spark shifts a Julian file's dates, and its times, that are older than these.
var (
	firstGregorianDay   = big.NewInt(time.Date(1582, 10, 15, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
	firstUnshiftedMicro = big.NewInt(time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
)

const secondsPerDay = 24 * 60 * 60

func (s statistics) hasShiftedValues(column field) bool {
	limit := map[string]*big.Int{kindDate: firstGregorianDay, kindTimestampTz: firstUnshiftedMicro}[column.Kind]
	return limit != nil && s.Lower != nil && s.Lower.Number != nil && s.Lower.Number.Cmp(limit) < 0
}
