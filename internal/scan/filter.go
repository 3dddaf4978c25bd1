package scan

import (
	"cmp"
	"math"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
)

// expression is a filter, or an operand in one, as the protocol spells it.
type expression struct {
	Type  string      `json:"type"`
	Left  *expression `json:"left"`
	Right *expression `json:"right"`
	Child *expression `json:"child"`
	Term  *expression `json:"term"`

	Name      *string        `json:"name"`
	ID        *int32         `json:"id"`
	Transform string         `json:"transform"`
	Value     jsontext.Value `json:"value"`
	Values    jsontext.Value `json:"values"`
	DataType  string         `json:"data-type"`

	// bare is set in place of the rest for a value that is not an object.
	bare jsontext.Value
}

// UnmarshalJSONFrom reads each part once, however deep it lies.
func (e *expression) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '{' {
		return json.UnmarshalDecode(decoder, &e.bare)
	}
	type members expression
	return json.UnmarshalDecode(decoder, (*members)(e))
}

var operators = map[string]operator{
	"true": always, "false": never, "and": and, "or": or,
	"is-null": isNull, "not-null": notNull, "is-nan": isNaN, "not-nan": notNaN,
	"lt": less, "lt-eq": lessOrEqual, "gt": greater, "gt-eq": greaterOrEqual, "eq": in, "not-eq": notIn, "in": in, "not-in": notIn,
	"starts-with": startsWith, "not-starts-with": notStartsWith,
}

// bindFilter returns a predicate that holds for every row that matches, and one that holds for every row that matches
// the filter's negation. What cannot be evaluated holds for all rows, in both.
func bindFilter(filter jsontext.Value, columns *binder) (matches, negation *predicate, err error) {
	if len(filter) == 0 || filter.Kind() == 'n' {
		return everything, nothing, nil
	}
	var root expression
	if err := json.Unmarshal(filter, &root); err != nil {
		return nil, nil, fault.BadRequest.New("The filter is not an expression: %v", err)
	}
	if matches, err = root.bind(columns, false); err == nil {
		negation, err = root.bind(columns, true)
	}
	return matches, negation, err
}

func (e *expression) bind(columns *binder, negate bool) (*predicate, error) {
	if e == nil {
		return nil, fault.BadRequest.New("The filter has an and, or or not without its operands")
	}
	name := cmp.Or(e.Type, string(e.bare))
	if e.Type == "literal" {
		name = string(e.Value)
	}
	op, known := operators[name]
	if negate {
		op = op.negated()
	}
	switch {
	case name == "not":
		return e.Child.bind(columns, !negate)
	case !known && e.Type == "":
		return nil, fault.BadRequest.New("Each part of a filter must be true, false, or an object with a type")
	case !known:
		return everything, nil
	case op == always || op == never:
		return &predicate{op: op}, nil
	case op != and && op != or:
		return e.bindTest(op, columns)
	}
	left, err := e.Left.bind(columns, negate)
	if err != nil {
		return nil, err
	}
	right, err := e.Right.bind(columns, negate)
	if err != nil {
		return nil, err
	}
	return combine(op, left, right), nil
}

func (e *expression) bindTest(op operator, columns *binder) (*predicate, error) {
	operand := cmp.Or(e.Term, e.Child, e.Left)
	if operand == nil {
		return nil, fault.BadRequest.New("The filter has a test of type %s that names no column", e.Type)
	}
	// A bare string is a column's name only as a term. Elsewhere it is a literal.
	term, err := operand.bindTerm(columns, e.Term != nil)
	if err != nil || term.kind == kindOther {
		return everything, err
	}
	switch op {
	case isNull, notNull:
		if term.column.required && term.transform.PreservesOrder() {
			return map[operator]*predicate{isNull: nothing, notNull: everything}[op], nil
		}
		return newTest(op, term), nil
	case isNaN, notNaN:
		if !term.floats() {
			return everything, nil
		}
		return newTest(op, term), nil
	}
	values, ok := e.values(term.valueType)
	switch {
	case !ok || (op == startsWith || op == notStartsWith) && term.kind != kindString:
		return everything, nil
	case len(values) == 0 && op == in:
		return nothing, nil
	case term.floats():
		values = withBothZeros(op, values)
	}
	return newTest(op, term, values...), nil
}

// withBothZeros lets a test that one zero passes be passed by the other too. Iceberg tells them apart, and SQL does not.
func withBothZeros(op operator, values []value) []value {
	negative, positive := floatValue(math.Copysign(0, -1)), floatValue(0)
	switch {
	case !slices.Contains(values, negative) && !slices.Contains(values, positive):
	case op == in:
		return append(values, negative, positive)
	case op == lessOrEqual:
		return []value{positive}
	case op == greaterOrEqual:
		return []value{negative}
	}
	return values
}

// bindTerm returns a term of kindOther for one that cannot be evaluated.
func (e *expression) bindTerm(columns *binder, mayBeName bool) (_ term, err error) {
	var c *column
	switch {
	case e.bare.Kind() == '"' && mayBeName:
		name, _ := jsontext.AppendUnquote(nil, e.bare) // it has been parsed
		c, err = columns.named(string(name))
	case e.Type == "reference" && e.Name != nil:
		c, err = columns.named(*e.Name)
	case e.Type == "reference" && e.ID != nil:
		c, err = columns.numbered(*e.ID)
	case e.Type == "reference" && e.Term != nil:
		return e.Term.bindTerm(columns, true)
	case e.Type == "transform" && e.Term != nil:
		inner, err := e.Term.bindTerm(columns, true)
		if err != nil || inner.kind == kindOther || !inner.transform.isIdentity() {
			return term{}, err
		}
		transform := transformNamed(e.Transform)
		return term{column: inner.column, transform: transform, valueType: transform.resultType(inner.valueType)}, nil
	}
	if c == nil {
		return term{}, err
	}
	return term{column: c, transform: identity, valueType: c.valueType}, nil
}

// values returns the literals of a test.
func (e *expression) values(t valueType) (values []value, ok bool) {
	var literals []jsontext.Value
	switch isSet := e.Type == "in" || e.Type == "not-in"; {
	case isSet && e.Values.Kind() == '{':
		var typed expression
		if json.Unmarshal(e.Values, &typed) != nil || typed.Type != "literals" || !t.readsAs(typed.DataType) || typed.Values.Kind() != '[' {
			return nil, false
		}
		typed.Type = e.Type
		return typed.values(t)
	case isSet:
		if e.Values.Kind() != '[' || json.Unmarshal(e.Values, &literals) != nil {
			return nil, false
		}
	case e.Right == nil:
		literals = append(literals, e.Value)
	case e.Right.Type == "literal" && t.readsAs(e.Right.DataType):
		literals = append(literals, e.Right.Value)
	default:
		literals = append(literals, e.Right.bare)
	}
	for _, literal := range literals {
		v, ok := t.parseLiteral(literal)
		if !ok {
			return nil, false
		}
		values = append(values, v)
	}
	return values, true
}
