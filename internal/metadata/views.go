package metadata

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

var (
	viewVersionRules = objectRules{
		required("version-id", anInt), required("timestamp-ms", aLong), required("schema-id", anInt), required("summary", aStringMap),
		required("representations", anArrayOf(anObject)), required("default-namespace", anArrayOf(aString)), optional("default-catalog", aString),
	}
	sqlRules = objectRules{required("sql", aString), required("dialect", aName)}
)

// Query is a view's SQL in one dialect.
type Query struct{ Dialect, SQL string }

func readViewVersion(raw []byte) (*rawObject, error) {
	version, err := viewVersionRules.read("view version", raw)
	if err != nil {
		return nil, err
	}
	for _, element := range elementsOf(version.get("representations")) {
		representation, rules := objectOf(element), objectRules{required("type", aString)}
		if isSQL(representation) {
			rules = sqlRules
		}
		if err := rules.check("view representation", representation.get); err != nil {
			return nil, err
		}
	}
	return version, nil
}

func isSQL(representation *rawObject) bool {
	return strings.EqualFold(representation.text("type"), "sql")
}

func queriesOf(version *rawObject) []Query {
	var queries []Query
	for _, element := range elementsOf(version.get("representations")) {
		if representation := objectOf(element); isSQL(representation) {
			queries = append(queries, Query{representation.text("dialect"), representation.text("sql")})
		}
	}
	return queries
}

// dialectsOf returns dialects in lower case, sorted.
func dialectsOf(queries []Query) []string {
	dialects := make([]string, len(queries))
	for i, query := range queries {
		dialects[i] = strings.ToLower(query.Dialect)
	}
	slices.Sort(dialects)
	return dialects
}

func versionContentKey(raw []byte) (string, error) {
	version := objectOf(raw)
	var representations []string
	for _, element := range elementsOf(version.get("representations")) {
		if !isSQL(objectOf(element)) {
			representations = append(representations, string(element))
		}
	}
	return fmt.Sprintf("%d %q %q %q %q %q", version.int("schema-id"), textMapOf(version.get("summary")), queriesOf(version),
		representations, version.text("default-catalog"), textsOf(version.get("default-namespace"))), nil
}

func (b *builder) addVersion(args *rawObject) error {
	version, err := readViewVersion(args.get("view-version"))
	if err != nil {
		return err
	}
	return b.putVersion(version)
}

func (b *builder) putVersion(version *rawObject) error {
	schemaID, err := schemas.resolveLastAdded(b, version.int("schema-id"))
	if err != nil {
		return err
	}
	if !b.editList(schemas.member).has(schemaID) {
		return illegalArgument("Cannot add version with unknown schema: %d", schemaID)
	}
	dialects := dialectsOf(queriesOf(version))
	for i := 1; i < len(dialects); i++ {
		if dialects[i] == dialects[i-1] {
			return illegalArgument("Invalid view version: Cannot add multiple queries for dialect %s", dialects[i])
		}
	}
	version.put("schema-id", encodeInt(schemaID))
	content, _ := versionContentKey(version.encode())
	return viewVersions.add(b, content, versionContentKey, version.int("version-id"), func(id int64) ([]byte, error) {
		version.put("version-id", encodeInt(id))
		b.addedAt[id] = version.int("timestamp-ms")
		return version.encode(), nil
	})
}

func (b *builder) finishView(string) error {
	if b.changed(viewVersions.currentIDMember) {
		if err := cmp.Or(b.checkView(), b.checkDialectsKept()); err != nil {
			return err
		}
		id := b.int(viewVersions.currentIDMember)
		at, isNew := b.addedAt[id]
		if !isNew {
			at = b.now
		}
		b.editList("version-log").add(id, fmt.Appendf(nil, `{"timestamp-ms":%d,"version-id":%d}`, at, id))
	}
	b.expireVersions()
	return nil
}

func (b *builder) checkDialectsKept() error {
	before, after := dialectsOf(b.base.Queries()), dialectsOf(b.Queries())
	kept := setOf(after)
	if isTrue(b.summary.Properties[dropDialectAllowed]) || !slices.ContainsFunc(before, func(dialect string) bool { return !kept[dialect] }) {
		return nil
	}
	return illegalArgument("Cannot replace view due to loss of view dialects (%s=false):\nPrevious dialects: [%s]\nNew dialects: [%s]",
		dropDialectAllowed, strings.Join(before, ", "), strings.Join(after, ", "))
}

// expireVersions keeps the current version and the newest others, never fewer than this commit added.
func (b *builder) expireVersions() {
	const defaultSize = 10
	all, currentID := b.editList(viewVersions.member), b.int(viewVersions.currentIDMember)
	needed := len(b.addedAt)
	if _, isNew := b.addedAt[currentID]; !isNew {
		needed++
	}
	others := max(intProperty(b.summary.Properties, versionHistorySize, defaultSize), needed) - 1
	newestFirst := all.mutableCopy()
	newestFirst.remove(currentID)
	if len(newestFirst.liveEntries()) <= others {
		return
	}
	slices.SortFunc(newestFirst.entries, func(a, b rawEntry[int64]) int { return cmp.Compare(b.key, a.key) })
	for _, expired := range newestFirst.entries[others:] {
		all.remove(expired.key)
	}
	log := b.editList("version-log")
	log.replace(sinceLastGap(log.entries, all))
}
