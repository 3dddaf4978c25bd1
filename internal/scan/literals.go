package scan

import (
	"encoding/hex"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// decimalText keeps exponents short, because the number is worked out in full.
var decimalText = regexp.MustCompile(`^[+-]?\d{1,80}(\.\d{0,80})?([eE][+-]?\d{1,2})?$`)

// parseLiteral is ok only for a literal that means exactly one value of the type. Besides the specification's forms it
// takes those of clients that send a filter before they bind it: Java writes dates and times as numbers, and PyIceberg
// writes fractions as strings.
func (t valueType) parseLiteral(literal jsontext.Value) (_ value, ok bool) {
	if literal.Kind() == '{' {
		var wrapped struct {
			Type     string         `json:"type"`
			Value    jsontext.Value `json:"value"`
			DataType string         `json:"data-type"`
		}
		if json.Unmarshal(literal, &wrapped) != nil || wrapped.Type != "literal" || wrapped.Value.Kind() == '{' || !t.readsAs(wrapped.DataType) {
			return value{}, false
		}
		literal = wrapped.Value
	}
	switch literal.Kind() {
	case 't':
		return value{number: 1}, t.kind == kindBoolean
	case 'f':
		return value{}, t.kind == kindBoolean
	case '0':
		return t.parseNumber(string(literal))
	case '"':
		text, err := jsontext.AppendUnquote(nil, literal)
		v, ok := t.parseText(string(text))
		return v, ok && err == nil
	}
	return value{}, false
}

// readsAs reports whether a literal of a declared type means the same when it is read as this one.
func (t valueType) readsAs(declared string) bool {
	from := typeNamed(strings.ReplaceAll(strings.ReplaceAll(declared, " ", ""), ",", ", ")).kind
	return declared == "" || from == t.kind || (from == kindInt || from == kindLong) && (t.kind == kindInt || t.kind == kindLong)
}

func (t valueType) parseNumber(text string) (_ value, ok bool) {
	switch t.kind {
	// A number is missing here for kindTimestampNano: Java writes micro- and nanoseconds alike.
	case kindInt, kindLong, kindDate, kindTime, kindTimestamp:
		number, err := strconv.ParseInt(text, 10, 64)
		return value{number: number}, err == nil
	case kindFloat, kindDouble:
		bits := 64
		if t.kind == kindFloat {
			bits = 32
		}
		number, err := strconv.ParseFloat(text, bits)
		return floatValue(number), err == nil && !math.IsNaN(number)
	case kindDecimal:
		if !decimalText.MatchString(text) {
			break
		}
		if number, ok := new(big.Rat).SetString(text); ok {
			number.Mul(number, new(big.Rat).SetInt(powerOfTen(t.scale)))
			return decimalValue(number.Num()), number.IsInt() && number.Num().CmpAbs(powerOfTen(maxPrecision)) < 0
		}
	}
	return value{}, false
}

func (t valueType) parseText(text string) (_ value, ok bool) {
	switch t.kind {
	case kindString:
		return value{text: text}, true
	case kindInt, kindLong, kindFloat, kindDouble, kindDecimal:
		return t.parseNumber(text)
	case kindUUID:
		id, err := uuid.Parse(text)
		return value{text: string(id[:])}, err == nil
	case kindBinary:
		decoded, err := hex.DecodeString(text)
		return value{text: string(decoded)}, err == nil
	case kindDate:
		day, err := time.Parse(time.DateOnly, text)
		return value{number: day.Unix() / secondsPerDay}, err == nil
	case kindTime:
		return valueType{kind: kindTimestamp}.parseText("1970-01-01T" + text)
	case kindTimestamp, kindTimestampNano:
		// PyIceberg leaves the zone out of a time in UTC.
		layouts := []string{"2006-01-02T15:04:05", "2006-01-02T15:04"}
		if t.zoned {
			layouts = append(layouts, time.RFC3339, "2006-01-02T15:04Z07:00")
		}
		for _, layout := range layouts {
			if at, err := time.Parse(layout, text); err == nil {
				return t.instant(at)
			}
		}
	}
	return value{}, false
}
