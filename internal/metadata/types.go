package metadata

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/go-json-experiment/json/jsontext"
)

// primitive is a type that Iceberg defines.
type primitive struct {
	// libraryType is the type in iceberg-go, without parameters. It decides which transforms apply.
	libraryType iceberg.Type
	// sinceVersion is the format version that brought the type.
	sinceVersion int64
	defaultValue valueRule
}

var primitives = map[string]primitive{
	"boolean":        {iceberg.BooleanType{}, 1, aBoolean},
	"int":            {iceberg.Int32Type{}, 1, anInt},
	"long":           {iceberg.Int64Type{}, 1, aLong},
	"float":          {iceberg.Float32Type{}, 1, aNumber},
	"double":         {iceberg.Float64Type{}, 1, aNumber},
	"decimal":        {iceberg.DecimalType{}, 1, matching("a number in a string", `^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$`)},
	"date":           {iceberg.DateType{}, 1, aTime(time.DateOnly)},
	"time":           {iceberg.TimeType{}, 1, aTime(time.TimeOnly, "15:04")},
	"timestamp":      {iceberg.TimestampType{}, 1, aTimestamp},
	"timestamptz":    {iceberg.TimestampTzType{}, 1, aTimestampTZ},
	"timestamp_ns":   {iceberg.TimestampNsType{}, 3, aTimestamp},
	"timestamptz_ns": {iceberg.TimestampTzNsType{}, 3, aTimestampTZ},
	"string":         {iceberg.StringType{}, 1, aString},
	"uuid":           {iceberg.UUIDType{}, 1, aUUID},
	"fixed":          {iceberg.FixedType{}, 1, aHex},
	"binary":         {iceberg.BinaryType{}, 1, aHex},
	"unknown":        {iceberg.UnknownType{}, 3, aNull},
	"variant":        {iceberg.VariantType{}, 3, aNull},
	"geometry":       {iceberg.GeometryType{}, 3, aNull},
	"geography":      {iceberg.GeographyType{}, 3, aNull},
}

var (
	aNull        = valueRule{"null", func([]byte) bool { return false }}
	aNumber      = valueRule{"a number", func(raw []byte) bool { return jsontext.Value(raw).Kind() == '0' }}
	aTimestamp   = aTime("2006-01-02T15:04:05", "2006-01-02T15:04")
	aTimestampTZ = aTime("2006-01-02T15:04:05+00:00", "2006-01-02T15:04:05Z", "2006-01-02T15:04+00:00", "2006-01-02T15:04Z")
	aHex         = encoded("hexadecimal", hex.DecodeString)
	aBase64      = encoded("base64", func(text string) ([]byte, error) {
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	})

	decimalType   = regexp.MustCompile(`^decimal\(\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)$`)
	fixedType     = regexp.MustCompile(`^fixed\[\s*(\d{1,9})\s*\]$`)
	geometryType  = regexp.MustCompile(`(?i)^geometry\s*\([^)]+\)$`)
	geographyType = regexp.MustCompile(`(?i)^geography\s*\([^,]+(,\s*(spherical|vincenty|thomas|andoyer|karney)\s*)?\)$`)
)

func matching(description, pattern string) valueRule {
	form := regexp.MustCompile(pattern)
	return valueRule{description, func(raw []byte) bool { return form.Match(unquote(raw)) }}
}

func encoded(description string, decode func(string) ([]byte, error)) valueRule {
	return valueRule{"a string in " + description, func(raw []byte) bool {
		_, err := decode(textOf(raw))
		return err == nil && aString.accepts(raw)
	}}
}

func aTime(layouts ...string) valueRule {
	return valueRule{"a string such as " + layouts[0], func(raw []byte) bool {
		for _, layout := range layouts {
			if _, err := time.Parse(layout, textOf(raw)); err == nil {
				return true
			}
		}
		return false
	}}
}

// canonicalTypeName spells a type the way Java writes it. Java reads any case; most other readers do not.
func canonicalTypeName(name string) string {
	lower := strings.ToLower(name)
	if _, known := primitives[lower]; known {
		return lower
	}
	if parts := decimalType.FindStringSubmatch(lower); parts != nil {
		return fmt.Sprintf("decimal(%s, %s)", parts[1], parts[2])
	}
	if parts := fixedType.FindStringSubmatch(lower); parts != nil {
		return fmt.Sprintf("fixed[%s]", parts[1])
	}
	if geometryType.MatchString(name) || geographyType.MatchString(name) {
		return baseName(lower) + name[strings.IndexByte(name, '('):]
	}
	return name
}

// sinceVersion returns the first format version that has this type, or 0 if we know of none.
func (t *Type) sinceVersion() int64 {
	const maxPrecision = 38
	base := baseName(t.Name)
	valid := t.Name == base
	switch {
	case !t.primitive:
		if t.Name == "list" || t.Name == "map" || t.Name == "struct" && t.Fields != nil {
			return 1
		}
		return 0
	case base == "decimal":
		precision, _ := t.parameters()
		valid = precision >= 1 && precision <= maxPrecision
	case base == "fixed":
		valid = fixedType.MatchString(t.Name)
	case !valid:
		valid = geometryType.MatchString(t.Name) || geographyType.MatchString(t.Name)
	}
	if !valid {
		return 0
	}
	return primitives[base].sinceVersion
}

// parameters returns a decimal's precision and scale, or a fixed type's length.
func (t *Type) parameters() (first, second int) {
	if parts := decimalType.FindStringSubmatch(t.Name); parts != nil {
		first, _ = strconv.Atoi(parts[1])
		second, _ = strconv.Atoi(parts[2])
	} else if parts := fixedType.FindStringSubmatch(t.Name); parts != nil {
		first, _ = strconv.Atoi(parts[1])
	}
	return first, second
}

// checkDefaults refuses a default that does not fit its column: Java could not parse the table's metadata.
func checkDefaults(col *column) error {
	primitive, known := primitives[baseName(col.Type.Name)]
	if !known {
		return nil
	}
	for _, value := range []*jsontext.Value{col.InitialDefault, col.WriteDefault} {
		switch {
		case value == nil:
		case !primitive.defaultValue.accepts(*value):
			return illegalArgument("Invalid default for %s: it must be %s, not %s", col.path(), primitive.defaultValue.description, excerpt(*value))
		case !col.Type.matchesScaleOrLength(textOf(*value)):
			return illegalArgument("Invalid default for %s: %s lacks the scale or length of %s", col.path(), excerpt(*value), col.Type.Name)
		}
	}
	return nil
}

func (t *Type) matchesScaleOrLength(value string) bool {
	switch baseName(t.Name) {
	case "fixed":
		length, _ := t.parameters()
		return len(value) == hex.EncodedLen(length)
	case "decimal":
		_, scale := t.parameters()
		digits, exponent, _ := strings.Cut(strings.ToLower(value), "e")
		_, fraction, _ := strings.Cut(digits, ".")
		shift, _ := strconv.Atoi(exponent)
		return len(fraction)-shift == scale
	}
	return true
}
