package scan

import (
	"slices"
	"strings"

	"icebroker/internal/metadata"
)

// operator is what a predicate does. Each even one is negated by the next. Equality is a set of one.
type operator uint8

const (
	always operator = iota
	never
	and
	or
	isNull
	notNull
	isNaN
	notNaN
	less
	greaterOrEqual
	greater
	lessOrEqual
	in
	notIn
	startsWith
	notStartsWith
)

func (op operator) negated() operator { return op ^ 1 }

// predicate is a filter whose negations are worked into its tests.
type predicate struct {
	op          operator
	left, right *predicate

	term term
	// values are sorted.
	values []value
}

// term is what a test looks at: a column with a transform, or the partition field at a position.
type term struct {
	column    *column
	transform transform
	position  int
	// valueType is that of the term's values, after any transform.
	valueType
}

var (
	everything = &predicate{op: always}
	nothing    = &predicate{op: never}
)

func combine(op operator, left, right *predicate) *predicate {
	neutral := always
	if op == or {
		neutral = never
	}
	switch {
	case left.op == neutral || right.op == neutral.negated():
		return right
	case right.op == neutral || left.op == neutral.negated():
		return left
	}
	return &predicate{op: op, left: left, right: right}
}

func newTest(op operator, term term, values ...value) *predicate {
	slices.SortFunc(values, value.compare)
	return &predicate{op: op, term: term, values: slices.Compact(values)}
}

// mapTests returns the predicate with each of its tests replaced.
func (p *predicate) mapTests(replace func(*predicate) *predicate) *predicate {
	switch p.op {
	case always, never:
		return p
	case and, or:
		return combine(p.op, p.left.mapTests(replace), p.right.mapTests(replace))
	}
	return replace(p)
}

// mayMatch is false only if no row can match whose terms lie in the given extents.
func (p *predicate) mayMatch(extentOf func(*term) extent) bool {
	switch p.op {
	case always, never:
		return p.op == always
	case and:
		return p.left.mayMatch(extentOf) && p.right.mayMatch(extentOf)
	case or:
		return p.left.mayMatch(extentOf) || p.right.mayMatch(extentOf)
	}
	return extentOf(&p.term).mayPass(p.op, p.values)
}

// extent is what is known of some rows' values for one term.
type extent struct {
	// Each says that there may be such values. others are neither null nor NaN, and the bounds are theirs.
	nulls, nans, others bool
	lower, upper        value
	hasLower, hasUpper  bool
}

// mayPass follows Iceberg, where a null or NaN passes the negative tests, and no comparison.
func (e extent) mayPass(op operator, values []value) bool {
	switch op {
	case isNull:
		return e.nulls
	case notNull:
		return e.nans || e.others
	case isNaN:
		return e.nans
	case notNaN:
		return e.nulls || e.others
	case notIn:
		_, listed := slices.BinarySearchFunc(values, e.lower, value.compare)
		return e.nulls || e.nans || !e.hasLower || !e.hasUpper || e.lower != e.upper || !listed
	case notStartsWith:
		return e.nulls || !e.hasLower || !e.hasUpper || !strings.HasPrefix(e.lower.text, values[0].text) || !strings.HasPrefix(e.upper.text, values[0].text)
	}
	if !e.others {
		return false
	}
	switch op {
	case less:
		return !e.hasLower || e.lower.compare(values[0]) < 0
	case lessOrEqual:
		return !e.hasLower || e.lower.compare(values[0]) <= 0
	case greater:
		return !e.hasUpper || e.upper.compare(values[0]) > 0
	case greaterOrEqual:
		return !e.hasUpper || e.upper.compare(values[0]) >= 0
	case in:
		first := 0
		if e.hasLower {
			first, _ = slices.BinarySearchFunc(values, e.lower, value.compare)
		}
		return first < len(values) && (!e.hasUpper || values[first].compare(e.upper) <= 0)
	case startsWith:
		prefix := values[0].text
		return (!e.hasLower || e.lower.text <= prefix || strings.HasPrefix(e.lower.text, prefix)) && (!e.hasUpper || e.upper.text >= prefix)
	}
	return true
}

// bounded adds the bounds that can be trusted.
func (e extent) bounded(t valueType, lower, upper metadata.Optional) extent {
	e.lower, e.hasLower = t.decode(lower)
	e.upper, e.hasUpper = t.decode(upper)
	switch {
	// Java sorts UUIDs as signed numbers and others do not, and old writers let a NaN spoil both bounds.
	case t.kind == kindUUID && e.lower != e.upper, t.isNaN(e.lower):
		e.hasLower, e.hasUpper = false, false
	case t.isNaN(e.upper):
		e.hasUpper = false
	}
	return e
}

func anyValues(t valueType) extent { return extent{nulls: true, nans: t.floats(), others: true} }

func columnExtent(c *column, file *metadata.File) extent {
	stats := file.Stats.Of(c.id)
	counted := stats.Values != metadata.Unset
	switch {
	case counted && stats.Nulls == stats.Values:
		return extent{nulls: true}
	case counted && stats.NaNs == stats.Values && stats.Values >= file.Records:
		return extent{nans: true}
	}
	// Some writers do not count the rows in which the struct around a field is null.
	nulls := stats.Nulls != 0 || counted && stats.Values < file.Records
	return extent{nulls: nulls, nans: c.floats() && stats.NaNs != 0, others: true}.bounded(c.valueType, stats.Lower, stats.Upper)
}

func (t *term) extentInFile(file *metadata.File) extent {
	e := columnExtent(t.column, file)
	switch {
	case t.transform.isIdentity():
	case t.transform.PreservesOrder():
		if e.hasLower {
			e.lower, e.hasLower = t.transform.apply(t.column.valueType, e.lower)
		}
		if e.hasUpper {
			e.upper, e.hasUpper = t.transform.apply(t.column.valueType, e.upper)
		}
		// Truncating one of the least integers overflows.
		if e.hasLower && e.hasUpper && e.lower.compare(e.upper) > 0 {
			e.hasLower, e.hasUpper = false, false
		}
	default:
		e.nulls, e.hasLower, e.hasUpper = true, false, false
	}
	return e
}

func (t *term) extentInPartition(partition metadata.Partition) extent {
	stored := partition.Value(t.position)
	v, ok := t.decode(stored)
	switch {
	case !stored.Valid:
		return extent{nulls: true}
	case t.isNaN(v):
		return extent{nans: true}
	}
	return extent{others: true, lower: v, upper: v, hasLower: ok, hasUpper: ok}
}

func (t *term) extentInManifest(summary *metadata.PartitionSummary) extent {
	e := extent{nulls: summary.ContainsNull, nans: t.floats() && (summary.ContainsNaN == nil || *summary.ContainsNaN)}
	switch {
	case summary.Lower != nil && summary.Upper != nil:
		e.others = true
		return e.bounded(t.valueType, metadata.Optional{Bytes: *summary.Lower, Valid: true}, metadata.Optional{Bytes: *summary.Upper, Valid: true})
	case summary.Lower == nil && summary.Upper == nil && e.nulls:
		return e
	}
	return anyValues(t.valueType)
}
