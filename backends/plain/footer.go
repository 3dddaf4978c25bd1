package plain

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"
	parquetmeta "github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"

	"icebroker/internal/storage"
)

const (
	// tailGuess is enough for most footers, which then cost one request.
	tailGuess     = 64 << 10
	maxFooterSize = 16 << 20
	// A Parquet file ends with its footer's length, and this word.
	parquetMagic = "PAR1"
	trailerSize  = 8
)

// The kinds that only a file has.
const (
	kindInt96  = "int96"
	kindMillis = "timestamp in milliseconds"
	kindMicros = "timestamp in microseconds"
)

// footer is what is remembered of a Parquet file. It does not depend on the table's columns.
type footer struct {
	Rows    int64   `json:"rows"`
	Columns []field `json:"columns"`
	// Statistics is keyed by the name of a column that is not nested.
	Statistics map[string]statistics `json:"statistics,omitempty"`
	// Julian says that Spark shifts the file's old dates and times from the Julian calendar when it reads them.
	Julian bool `json:"julian,omitzero"`
}

// readFooter returns an unservableError if the file is not Parquet.
func readFooter(ctx context.Context, files storage.Datasets, file dataFile) (*footer, error) {
	length := min(file.Size, tailGuess)
	tail, err := files.ReadRange(ctx, file.Path, file.Size-length, int(length))
	if err != nil {
		return nil, err
	}
	if len(tail) < trailerSize || !bytes.HasSuffix(tail, []byte(parquetMagic)) {
		return nil, unservable("file %s is not Parquet, or is encrypted or incomplete", file.Path)
	}
	needed := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailerSize:])) + trailerSize
	if needed > min(file.Size, maxFooterSize) {
		return nil, unservable("the footer of %s is damaged, or larger than %d MiB", file.Path, maxFooterSize>>20)
	}
	if needed > length {
		if tail, err = files.ReadRange(ctx, file.Path, file.Size-needed, int(needed)); err != nil {
			return nil, err
		}
	}
	parsed, err := parseFooter(ctx, tail[len(tail)-int(needed):len(tail)-trailerSize])
	if err != nil {
		return nil, unservable("the footer of %s cannot be read: %v", file.Path, err)
	}
	return parsed, nil
}

func parseFooter(ctx context.Context, encoded []byte) (parsed *footer, err error) {
	defer func() { // the library trusts a footer to be consistent
		if recover() != nil {
			parsed, err = nil, errors.New("it is damaged")
		}
	}()
	if err := checkSchema(ctx, encoded); err != nil {
		return nil, err
	}
	file, err := parquetmeta.NewFileMetaData(encoded, nil)
	if err != nil {
		return nil, err
	}
	if file.IsSetEncryptionAlgorithm() {
		return nil, errors.New("its columns are encrypted")
	}
	parsed = &footer{Columns: fieldsOf(file.Schema.Root()), Statistics: map[string]statistics{}}
	for _, group := range file.RowGroups {
		if parsed.Rows += group.NumRows; group.NumRows < 0 || parsed.Rows < 0 {
			return nil, errors.New("its count of rows is negative")
		}
	}
	for i := range file.NumColumns() {
		if column := file.Schema.Column(i); len(column.ColumnPath()) == 1 && column.MaxRepetitionLevel() == 0 {
			parsed.Statistics[column.Name()] = statisticsOf(file, i, fieldOf(column.SchemaNode()))
		}
	}
	notes := file.KeyValueMetadata()
	version := notes.FindValue("org.apache.spark.version")
	parsed.Julian = version != nil && (*version < "3.0.0" || notes.FindValue("org.apache.spark.legacyDateTime") != nil)
	return parsed, nil
}

// checkSchema refuses, above all, the counts for which the library would allocate far more than the footer's size.
func checkSchema(ctx context.Context, encoded []byte) error {
	raw := newLike(parquetmeta.FileMetaData{}.FileMetaData)
	limits := &thrift.TConfiguration{MaxMessageSize: int32(len(encoded)) + 1}
	if err := raw.Read(ctx, thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(encoded)}, limits)); err != nil {
		return err
	}
	var unread []int // of each enclosing group's children
	for i, element := range raw.Schema {
		if !utf8.ValidString(element.Name) {
			return errors.New("the name of a column is not UTF-8")
		}
		for len(unread) > 0 && unread[len(unread)-1] == 0 {
			unread = unread[:len(unread)-1]
		}
		if len(unread) > 0 {
			unread[len(unread)-1]--
		}
		if unread = append(unread, int(element.GetNumChildren())); int(element.GetNumChildren()) >= len(raw.Schema)-i || len(unread) > 2*maxDepth {
			return errors.New("its schema is damaged, or nested too deeply")
		}
	}
	return nil
}

// newLike makes a value of a type that cannot be named here.
func newLike[T any](*T) *T { return new(T) }

func fieldsOf(group *schema.GroupNode) (fields []field) {
	for i := range group.NumFields() {
		fields = append(fields, fieldOf(group.Field(i)))
	}
	return fields
}

// fieldOf gives a kind that no table has to whatever Iceberg's readers may not read as Spark does.
func fieldOf(node schema.Node) (f field) {
	group, isGroup := node.(*schema.GroupNode)
	switch {
	case node.RepetitionType() == parquet.Repetitions.Repeated:
		f.Kind = "repeated field"
	case !isGroup:
		f = primitiveOf(node.(*schema.PrimitiveNode))
	case node.ConvertedType() == schema.ConvertedTypes.List:
		f = collectionOf(group, kindList, "element")
	case node.ConvertedType() == schema.ConvertedTypes.Map || node.ConvertedType() == schema.ConvertedTypes.MapKeyValue:
		f = collectionOf(group, kindMap, "key", "value")
	default:
		f = field{Kind: kindStruct, Fields: fieldsOf(group)}
	}
	if f.Name = node.Name(); node.FieldID() >= 0 {
		f.ID = new(int(node.FieldID()))
	}
	return f
}

// collectionOf takes the layout of three levels, whatever their names.
func collectionOf(group *schema.GroupNode, kind string, members ...string) field {
	if group.NumFields() == 1 {
		repeated, isGroup := group.Field(0).(*schema.GroupNode)
		if isGroup && repeated.RepetitionType() == parquet.Repetitions.Repeated && repeated.NumFields() == len(members) &&
			repeated.Name() != "array" && !strings.HasSuffix(repeated.Name(), "_tuple") {
			fields := fieldsOf(repeated)
			if kind == kindList && repeated.Name() != "list" {
				fields[0].Wrapper = repeated.Name()
			}
			return field{Kind: kind, Fields: fields}
		}
	}
	return field{Kind: kind + " in an older layout"}
}

func primitiveOf(node *schema.PrimitiveNode) field {
	physical := map[parquet.Type]string{
		parquet.Types.Boolean: kindBoolean, parquet.Types.Int32: kindInt, parquet.Types.Int64: kindLong, parquet.Types.Int96: kindInt96,
		parquet.Types.Float: kindFloat, parquet.Types.Double: kindDouble, parquet.Types.ByteArray: kindBinary, parquet.Types.FixedLenByteArray: "fixed",
	}[node.PhysicalType()]
	switch logical := node.LogicalType().(type) {
	case schema.NoLogicalType:
		return field{Kind: physical}
	case schema.StringLogicalType:
		return field{Kind: kindString}
	case schema.DateLogicalType:
		return field{Kind: kindDate}
	case schema.DecimalLogicalType:
		return field{Kind: kindDecimal, Size: int(logical.Precision()), Scale: int(logical.Scale())}
	case schema.IntLogicalType:
		if logical.IsSigned() {
			return field{Kind: physical}
		}
		return field{Kind: "unsigned"}
	case schema.NullLogicalType:
		return field{Kind: "of no type, because it held only nulls when it was written"}
	case schema.TimestampLogicalType:
		if kind, found := map[schema.TimeUnitType]string{schema.TimeUnitMillis: kindMillis, schema.TimeUnitMicros: kindMicros}[logical.TimeUnit()]; found {
			return field{Kind: kind}
		}
		return field{Kind: "timestamp in nanoseconds"}
	}
	return field{Kind: fmt.Sprint(node.LogicalType())}
}
