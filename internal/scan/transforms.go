package scan

import (
	"math"
	"math/big"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
)

// transform holds nil for one that this release does not know.
type transform struct{ iceberg.Transform }

var identity = transform{iceberg.IdentityTransform{}}

func transformNamed(name string) transform {
	parsed, err := iceberg.ParseTransform(name)
	if err != nil {
		return transform{}
	}
	return transform{parsed}
}

func (t transform) isIdentity() bool { return t == identity }

func (t transform) isVoid() bool { return t == transform{iceberg.VoidTransform{}} }

func (t transform) isOfTime() bool {
	_, ofTime := t.Transform.(iceberg.TimeTransform)
	return ofTime
}

func (t transform) resultType(source valueType) valueType {
	switch t.Transform.(type) {
	case iceberg.IdentityTransform, iceberg.TruncateTransform:
		return source
	case iceberg.DayTransform:
		return valueType{kind: kindDate}
	case iceberg.BucketTransform, iceberg.YearTransform, iceberg.MonthTransform, iceberg.HourTransform:
		return valueType{kind: kindInt}
	}
	return valueType{}
}

// apply is not ok for a value that the transform does not take.
func (t transform) apply(source valueType, v value) (_ value, ok bool) {
	literal := source.libraryLiteral(v)
	if literal == nil || !t.CanTransform(literal.Type()) {
		return value{}, false
	}
	switch result := t.Apply(iceberg.Optional[iceberg.Literal]{Val: literal, Valid: true}).Val.(type) {
	case iceberg.Int32Literal:
		return value{number: int64(result)}, true
	case iceberg.DateLiteral:
		return value{number: int64(result)}, true
	case iceberg.Int64Literal:
		return value{number: int64(result)}, true
	case iceberg.DecimalLiteral:
		return value{number: result.Val.HighBits(), low: result.Val.LowBits()}, true
	case iceberg.StringLiteral:
		return value{text: string(result)}, true
	case iceberg.BinaryLiteral:
		return value{text: string(result)}, true
	}
	return value{}, false
}

// libraryLiteral returns nil for a value that only the identity transform takes, or that is out of its type's range.
func (t valueType) libraryLiteral(v value) iceberg.Literal {
	fits := int64(int32(v.number)) == v.number
	switch {
	case t.kind == kindInt && fits:
		return iceberg.Int32Literal(v.number)
	case t.kind == kindDate && fits:
		return iceberg.DateLiteral(v.number)
	case t.kind == kindLong:
		return iceberg.Int64Literal(v.number)
	case t.kind == kindTime:
		return iceberg.TimeLiteral(v.number)
	case t.kind == kindTimestamp:
		return iceberg.TimestampLiteral(v.number)
	case t.kind == kindTimestampNano:
		return iceberg.TimestampNsLiteral(v.number)
	case t.kind == kindDecimal && v.unscaled().CmpAbs(powerOfTen(maxPrecision)) < 0:
		return iceberg.DecimalLiteral{Val: decimal128.New(v.number, v.low), Scale: t.scale}
	case t.kind == kindString && utf8.ValidString(v.text):
		return iceberg.StringLiteral(v.text)
	case t.kind == kindUUID:
		return iceberg.UUIDLiteral([]byte(v.text))
	case t.kind == kindBinary:
		return iceberg.BinaryLiteral(v.text)
	}
	return nil
}

// project returns a predicate on a spec's partitions that holds wherever a row may match.
func (p *predicate) project(spec *spec) *predicate {
	return p.mapTests(func(test *predicate) *predicate {
		projected := everything
		for position, field := range spec.fields {
			if field.sourceID == test.term.column.id {
				projected = combine(and, projected, test.projectOn(field.transform, position))
			}
		}
		return projected
	})
}

func (p *predicate) projectOn(t transform, position int) *predicate {
	source := p.term.column.valueType
	field := term{position: position, valueType: t.resultType(source)}
	switch {
	case field.kind == kindOther:
	case t == p.term.transform, t.isIdentity() && (p.op == isNull || p.op == notNull):
		return &predicate{op: p.op, term: field, values: p.values}
	case !p.term.transform.isIdentity():
	case p.op == isNull || p.op == notNull:
		return newTest(p.op, field)
	case p.op == in:
		return p.projectValues(t, field, in, p.values...)
	case !t.PreservesOrder():
	case p.op == less:
		return p.projectValues(t, field, lessOrEqual, source.step(p.values[0], -1))
	case p.op == greater:
		return p.projectValues(t, field, greaterOrEqual, source.step(p.values[0], 1))
	case p.op == lessOrEqual || p.op == greaterOrEqual || p.op == startsWith:
		return p.projectValues(t, field, p.op, p.values[0])
	case p.op == notStartsWith:
		if cut, ok := t.apply(source, p.values[0]); ok && cut == p.values[0] {
			return newTest(notStartsWith, field, cut)
		}
	}
	return everything
}

func (p *predicate) projectValues(t transform, field term, op operator, values ...value) *predicate {
	source := p.term.column.valueType
	_, truncates := t.Transform.(iceberg.TruncateTransform)
	// Before release 0.11, Java put a time before 1970 in the partition after its own.
	mayBeLate := t.isOfTime() && (source.kind != kindDate || field.kind != kindDate)
	projected := make([]value, 0, len(values))
	for _, v := range values {
		result, ok := t.apply(source, v)
		if overflowed := truncates && result.compare(v) > 0 || t.isOfTime() && (result.number < 0) != (v.number < 0); !ok || overflowed && op != in {
			return everything
		}
		if mayBeLate && result.number < 0 && op != greaterOrEqual {
			if op == in {
				projected = append(projected, result)
			}
			result.number++
		}
		projected = append(projected, result)
	}
	return newTest(op, field, projected...)
}

// step returns the next or the previous value, or v itself if there is no such thing.
func (t valueType) step(v value, by int64) value {
	switch {
	case t.kind == kindDecimal:
		return decimalValue(new(big.Int).Add(v.unscaled(), big.NewInt(by)))
	case t.kind == kindString || t.kind == kindBinary || v.number == math.MinInt64 || v.number == math.MaxInt64:
		return v
	}
	return value{number: v.number + by}
}
