package scan

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"icebroker/internal/metadata"
)

// kind is a primitive type, without its parameters.
type kind uint8

const (
	// kindOther is every type whose values have no order, or that this release does not know.
	kindOther kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindDecimal
	kindDate
	kindTime
	kindTimestamp
	kindTimestampNano
	kindString
	kindUUID
	kindBinary
)

type valueType struct {
	kind  kind
	scale int
	zoned bool
}

var kinds = map[string]kind{
	"boolean": kindBoolean, "int": kindInt, "long": kindLong, "float": kindFloat, "double": kindDouble, "date": kindDate, "time": kindTime,
	"timestamp": kindTimestamp, "timestamptz": kindTimestamp, "timestamp_ns": kindTimestampNano, "timestamptz_ns": kindTimestampNano,
	"string": kindString, "uuid": kindUUID, "binary": kindBinary,
}

const maxPrecision = 38

// typeNamed takes a name as metadata.Type spells it.
func typeNamed(name string) valueType {
	var precision, scale int
	if strings.HasPrefix(name, "decimal(") {
		if _, err := fmt.Sscanf(name, "decimal(%d, %d)", &precision, &scale); err == nil && scale <= maxPrecision {
			return valueType{kind: kindDecimal, scale: scale}
		}
	}
	if strings.HasPrefix(name, "fixed[") {
		return valueType{kind: kindBinary}
	}
	return valueType{kind: kinds[name], zoned: strings.HasPrefix(name, "timestamptz")}
}

func (t valueType) floats() bool { return t.kind == kindFloat || t.kind == kindDouble }

// value is a value of any type, in a form that sorts as the type does. A decimal is the 128 bits of number and low, and
// a float is its rank among floats.
type value struct {
	number int64
	low    uint64
	text   string
}

func (v value) compare(other value) int {
	switch {
	case v.number != other.number:
		return cmp.Compare(v.number, other.number)
	case v.low != other.low:
		return cmp.Compare(v.low, other.low)
	}
	return strings.Compare(v.text, other.text)
}

// reverseNegative turns a float's bits into its rank, and back. As in Iceberg, -0.0 ranks before 0.0.
func reverseNegative(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }

func floatValue(f float64) value { return value{number: reverseNegative(int64(math.Float64bits(f)))} }

func (v value) float() float64 { return math.Float64frombits(uint64(reverseNegative(v.number))) }

func (t valueType) isNaN(v value) bool { return t.floats() && math.IsNaN(v.float()) }

func (v value) unscaled() *big.Int {
	high := new(big.Int).Lsh(big.NewInt(v.number), 64)
	return high.Add(high, new(big.Int).SetUint64(v.low))
}

func decimalValue(unscaled *big.Int) value {
	low := new(big.Int).And(unscaled, new(big.Int).SetUint64(math.MaxUint64))
	return value{number: new(big.Int).Rsh(unscaled, 64).Int64(), low: low.Uint64()}
}

const secondsPerDay = 24 * 60 * 60

// decode reads Iceberg's binary form, also that of a type from which this one may have been promoted.
func (t valueType) decode(stored metadata.Optional) (_ value, ok bool) {
	text := stored.Bytes
	switch {
	case !stored.Valid || t.kind == kindOther:
	case t.kind == kindString || t.kind == kindBinary:
		return value{text: text}, true
	case t.kind == kindUUID:
		return value{text: text}, len(text) == len(uuid.Nil)
	case t.kind == kindBoolean:
		if len(text) == 1 {
			return value{number: int64(min(text[0], 1))}, true
		}
	case t.kind == kindDecimal:
		return decodeDecimal(text)
	case len(text) == 8:
		bits := binary.LittleEndian.Uint64([]byte(text))
		if t.floats() {
			return floatValue(math.Float64frombits(bits)), true
		}
		return value{number: int64(bits)}, true
	case len(text) == 4:
		bits := binary.LittleEndian.Uint32([]byte(text))
		switch t.kind {
		case kindFloat, kindDouble:
			return floatValue(float64(math.Float32frombits(bits))), true
		case kindInt, kindLong, kindDate:
			return value{number: int64(int32(bits))}, true
		case kindTimestamp, kindTimestampNano:
			return t.instant(time.Unix(int64(int32(bits))*secondsPerDay, 0))
		}
	}
	return value{}, false
}

func decodeDecimal(text string) (value, bool) {
	var wide [16]byte
	if len(text) == 0 || len(text) > len(wide) {
		return value{}, false
	}
	for i := range len(wide) - len(text) {
		wide[i] = byte(int8(text[0]) >> 7)
	}
	copy(wide[len(wide)-len(text):], text)
	return value{number: int64(binary.BigEndian.Uint64(wide[:8])), low: binary.BigEndian.Uint64(wide[8:])}, true
}

// instant is not ok if the type cannot hold the time exactly.
func (t valueType) instant(at time.Time) (_ value, ok bool) {
	v := value{number: at.UnixMicro()}
	if t.kind == kindTimestampNano {
		v.number = at.UnixNano()
	}
	return v, t.time(v).Equal(at)
}

func (t valueType) time(v value) time.Time {
	switch t.kind {
	case kindDate:
		return time.Unix(v.number*secondsPerDay, 0).UTC()
	case kindTimestampNano:
		return time.Unix(0, v.number).UTC()
	}
	return time.UnixMicro(v.number).UTC()
}

// jsonValue returns what marshals to the specification's JSON form of a value.
func (t valueType) jsonValue(v value) any {
	switch t.kind {
	case kindBoolean:
		return v.number != 0
	case kindFloat, kindDouble:
		return jsonFloat(v.float())
	case kindDecimal:
		return new(big.Rat).SetFrac(v.unscaled(), powerOfTen(t.scale)).FloatString(t.scale)
	case kindDate:
		return isoDate(t.time(v))
	case kindTime:
		return t.time(v).Format("15:04:05.000000")
	case kindTimestamp, kindTimestampNano:
		layout := "T15:04:05.000000"
		if t.kind == kindTimestampNano {
			layout += "000"
		}
		if t.zoned {
			layout += "-07:00"
		}
		return isoDate(t.time(v)) + t.time(v).Format(layout)
	case kindString:
		return v.text
	case kindUUID:
		return uuid.UUID([]byte(v.text)).String()
	case kindBinary:
		return upperHex(v.text)
	}
	return v.number
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func upperHex(text string) string { return strings.ToUpper(hex.EncodeToString([]byte(text))) }

// isoDate signs a year of more than four digits, as ISO 8601 asks.
func isoDate(at time.Time) string {
	if at.Year() > 9999 {
		return at.Format("+" + time.DateOnly)
	}
	return at.Format(time.DateOnly)
}

// jsonFloat is always written with an exponent, because Java takes no whole number for a float.
type jsonFloat float64

// MarshalJSON writes an infinity as a number that overflows to it. JSON has no such number for NaN.
func (f jsonFloat) MarshalJSON() ([]byte, error) {
	switch number := float64(f); {
	case math.IsNaN(number):
		return []byte(`"NaN"`), nil
	case math.IsInf(number, 1):
		return []byte("1e999"), nil
	case math.IsInf(number, -1):
		return []byte("-1e999"), nil
	default:
		return strconv.AppendFloat(nil, number, 'e', -1, 64), nil
	}
}
