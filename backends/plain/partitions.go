package plain

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
)

const (
	nullPartition = "__HIVE_DEFAULT_PARTITION__"
	// firstPartitionID is where Iceberg's ids of partition fields start.
	firstPartitionID = 1000
)

var plainDecimal = regexp.MustCompile(`^[-+]?\d{1,80}(\.\d{0,80})?$`)

// partitionTuple returns a partition's values by the ids of their partition fields.
func partitionTuple(keys []field, values []string) (map[int]any, error) {
	if len(values) != len(keys) {
		return nil, unservable("a partition has %d values for %d partition columns", len(values), len(keys))
	}
	tuple := make(map[int]any, len(keys))
	for i, key := range keys {
		value, err := partitionValue(key, values[i])
		if err != nil {
			return nil, unservable("the partition value %q of column %s is not of its type, %s", values[i], key.Name, key.typeName())
		}
		tuple[firstPartitionID+i] = value
	}
	return tuple, nil
}

// partitionValue takes only the spellings that every engine casts alike.
func partitionValue(key field, text string) (any, error) {
	if text == nullPartition {
		return nil, nil
	}
	switch key.Kind {
	case kindString:
		if utf8.ValidString(text) {
			return text + strings.Repeat(" ", max(0, key.Size-utf8.RuneCountInString(text))), nil
		}
	case kindInt:
		number, err := strconv.ParseInt(text, 10, key.Size)
		return int32(number), err
	case kindLong:
		return strconv.ParseInt(text, 10, 64)
	case kindDate:
		day, err := time.Parse("2006-1-2", text)
		return iceberg.Date(day.Unix() / secondsPerDay), err
	case kindBoolean:
		if isTrue := strings.EqualFold(text, "true"); isTrue || strings.EqualFold(text, "false") {
			return isTrue, nil
		}
	case kindDecimal:
		whole, fraction, _ := strings.Cut(text, ".")
		if fraction = strings.TrimRight(fraction, "0"); plainDecimal.MatchString(text) && len(fraction) <= key.Scale {
			unscaled, _ := new(big.Int).SetString(whole+fraction+strings.Repeat("0", key.Scale-len(fraction)), 10)
			return decimalOf(unscaled, key)
		}
	}
	return nil, errors.ErrUnsupported
}

func decimalOf(unscaled *big.Int, column field) (iceberg.Decimal, error) {
	if len(new(big.Int).Abs(unscaled).String()) > column.Size {
		return iceberg.Decimal{}, fmt.Errorf("%s has more than %d digits", unscaled, column.Size)
	}
	return iceberg.Decimal{Val: decimal128.FromBigInt(unscaled), Scale: column.Scale}, nil
}
