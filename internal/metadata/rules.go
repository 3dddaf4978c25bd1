package metadata

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
)

// objectRules lists the members that an object must or may have. Others are allowed, and kept.
type objectRules []memberRule

type memberRule struct {
	name     string
	value    valueRule
	optional bool
}

// valueRule is a test for a JSON value, with words for what passes it.
type valueRule struct {
	description string
	accepts     func(raw []byte) bool
}

func required(name string, value valueRule) memberRule { return memberRule{name, value, false} }
func optional(name string, value valueRule) memberRule { return memberRule{name, value, true} }

var (
	aString    = valueRule{"a string", func(raw []byte) bool { return startsWith(raw, '"') }}
	aName      = valueRule{"a string that is not empty", func(raw []byte) bool { return len(unquote(raw)) > 0 }}
	aBoolean   = valueRule{"true or false", func(raw []byte) bool { return startsWith(raw, 't') || startsWith(raw, 'f') }}
	anObject   = valueRule{"an object", func(raw []byte) bool { return startsWith(raw, '{') }}
	anArray    = valueRule{"an array", func(raw []byte) bool { return startsWith(raw, '[') }}
	anInt      = integer("a 32-bit integer", 32, -1<<31)
	aLong      = integer("a 64-bit integer", 64, -1<<63)
	aCount     = integer("an integer that is not negative", 64, 0)
	aStringMap = valueRule{"an object whose values are strings", func(raw []byte) bool {
		return anObject.accepts(raw) &&
			!slices.ContainsFunc(objectOf(raw).entries, func(e rawEntry[string]) bool { return !aString.accepts(e.raw) })
	}}
)

func integer(description string, bits int, least int64) valueRule {
	return valueRule{description, func(raw []byte) bool {
		value, err := strconv.ParseInt(string(raw), 10, bits)
		return err == nil && value >= least
	}}
}

func anArrayOf(element valueRule) valueRule {
	return valueRule{"an array in which each value is " + element.description, func(raw []byte) bool {
		return anArray.accepts(raw) &&
			!slices.ContainsFunc(elementsOf(raw), func(value []byte) bool { return !element.accepts(value) })
	}}
}

// check refuses an object, called what in the message, that breaks the rules. Null counts as absent.
func (rules objectRules) check(what string, get func(name string) []byte) error {
	for _, rule := range rules {
		switch raw := get(rule.name); {
		case raw == nil && !rule.optional:
			return illegalArgument("Invalid %s: %s is missing", what, rule.name)
		case raw != nil && !rule.value.accepts(raw):
			return illegalArgument("Invalid %s: %s must be %s, not %s", what, rule.name, rule.value.description, excerpt(raw))
		}
	}
	return nil
}

// read splits and checks an object. It drops the known members that are null: some clients send those, and Java
// cannot load a table that holds them.
func (rules objectRules) read(what string, raw []byte) (*rawObject, error) {
	members, err := splitObject(raw)
	if err != nil {
		return nil, illegalArgument("Invalid %s: %v", what, err)
	}
	for _, rule := range rules {
		if rule.optional && !members.has(rule.name) {
			members.remove(rule.name)
		}
	}
	return members, rules.check(what, members.get)
}

// readRequest is read for a whole request body. It refuses JSON that two parsers could read differently.
func (rules objectRules) readRequest(what string, body []byte) (*rawObject, error) {
	compact, err := jsontext.AppendFormat(make([]byte, 0, len(body)), body)
	if err == nil && bytes.Count(compact, []byte("{"))+bytes.Count(compact, []byte("[")) > MaxRequestDepth {
		err = scan(compact, (*scanner).checkDepth)
	}
	if err != nil {
		return nil, fault.BadRequest.New("Malformed %s: %v", what, err)
	}
	return rules.read(what, compact)
}

func excerpt(raw []byte) string {
	const limit = 60
	if len(raw) > limit {
		return fmt.Sprintf("%.*s...", limit, raw)
	}
	return string(raw)
}

// illegalArgument and validationFailed are Java's IllegalArgumentException and ValidationException.
func illegalArgument(format string, args ...any) error {
	return fault.IllegalArgument.New(format, args...)
}
func validationFailed(format string, args ...any) error { return fault.Validation.New(format, args...) }
