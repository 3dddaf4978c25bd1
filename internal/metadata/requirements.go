package metadata

import (
	"strings"

	"icebroker/internal/fault"
)

// requirementType is one type of requirement. Clients match on the messages, so they are Java's.
type requirementType struct {
	rules     objectRules
	appliesTo documentKind
	check     func(b *builder, args *rawObject) error
}

var requirementTypes = map[string]requirementType{
	"assert-create":          {nil, tableKind, func(*builder, *rawObject) error { return requirementFailed("table already exists") }},
	"assert-table-uuid":      {objectRules{required("uuid", aString)}, tableKind, assertUUID("UUID")},
	"assert-view-uuid":       {objectRules{required("uuid", aString)}, viewKind, assertUUID("view UUID")},
	"assert-ref-snapshot-id": {objectRules{required("ref", aString), optional("snapshot-id", aLong)}, tableKind, (*builder).assertRef},

	"assert-last-assigned-field-id":     assertID("last-assigned-field-id", "last-column-id", "last assigned field id"),
	"assert-current-schema-id":          assertID("current-schema-id", "current-schema-id", "current schema"),
	"assert-last-assigned-partition-id": assertID("last-assigned-partition-id", "last-partition-id", "last assigned partition id"),
	"assert-default-spec-id":            assertID("default-spec-id", "default-spec-id", "default partition spec"),
	"assert-default-sort-order-id":      assertID("default-sort-order-id", "default-sort-order-id", "default sort order"),
}

func requirementRules(name string) (objectRules, bool) {
	r, known := requirementTypes[name]
	return r.rules, known
}

func (b *builder) checkRequirements(items []commitItem) error {
	for _, item := range items {
		r := requirementTypes[item.name]
		if r.appliesTo&b.kind == 0 {
			return validationFailed("Cannot validate %s against a %s", item.name, b.kind)
		}
		if err := r.check(b, item.args); err != nil {
			return err
		}
	}
	return nil
}

func requirementFailed(format string, args ...any) error {
	return fault.CommitFailed.New("Requirement failed: "+format, args...)
}

func assertUUID(label string) func(*builder, *rawObject) error {
	return func(b *builder, args *rawObject) error {
		if want := args.text("uuid"); !strings.EqualFold(want, b.summary.UUID) {
			return requirementFailed("%s does not match: expected %s != %s", label, b.summary.UUID, want)
		}
		return nil
	}
}

func assertID(argument, member, label string) requirementType {
	return requirementType{objectRules{required(argument, anInt)}, tableKind, func(b *builder, args *rawObject) error {
		if want, have := args.int(argument), b.int(member); want != have {
			return requirementFailed("%s changed: expected id %d != %d", label, want, have)
		}
		return nil
	}}
}

func (b *builder) assertRef(args *rawObject) error {
	name, want, expected := args.text("ref"), args.int("snapshot-id"), args.has("snapshot-id")
	ref := objectOf(b.refs().get(name))
	switch exists := ref.has("snapshot-id"); {
	case exists && !expected:
		return requirementFailed("%s %s was created concurrently", ref.text("type"), name)
	case exists && ref.int("snapshot-id") != want:
		return requirementFailed("%s %s has changed: expected id %d != %d", ref.text("type"), name, want, ref.int("snapshot-id"))
	case !exists && expected:
		return requirementFailed("branch or tag %s is missing, expected %d", name, want)
	}
	return nil
}
