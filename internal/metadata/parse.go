package metadata

import (
	"fmt"
	"slices"
)

var (
	tableRules = objectRules{
		required("last-updated-ms", aLong), required("last-column-id", anInt),
		required("schemas", anArray), required("current-schema-id", anInt),
		required("partition-specs", anArray), required("default-spec-id", anInt), required("last-partition-id", anInt),
		required("sort-orders", anArray), required("default-sort-order-id", anInt),
		optional("current-snapshot-id", aLong), optional("refs", anObject),
	}
	// tableRulesByVersion adds to tableRules by format version.
	tableRulesByVersion = map[int64]objectRules{
		2: {required("table-uuid", aString), required("last-sequence-number", aLong)},
		3: {required("table-uuid", aString), required("last-sequence-number", aLong), required("next-row-id", aLong)},
	}
	viewRules = objectRules{
		required("schemas", anArray), required("versions", anArray), required("current-version-id", anInt), required("version-log", anArray),
	}
)

// Parse indexes and checks table or view metadata, as Decode returns it. The document keeps doc: do not change it.
func Parse(doc []byte) (*Document, error) {
	d, err := indexDocument(doc)
	if err != nil {
		return nil, err
	}
	if err := (objectRules{required("format-version", anInt)}).check("metadata", d.get); err != nil {
		return nil, err
	}
	if version := d.int("format-version"); version < 1 || version > d.kind.newestFormatVersion() {
		return nil, illegalArgument("Cannot read unsupported version %d of %s metadata", version, d.kind)
	}
	if d.IsView() {
		err = d.checkView()
	} else {
		err = d.checkTable()
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// indexDocument finds the parts of metadata of any format version, in one pass.
func indexDocument(doc []byte) (*Document, error) {
	d := &Document{json: doc, kind: tableKind, members: new(rawObject), lists: map[string]*rawList{}}
	err := scan(doc, func(s *scanner) error {
		return s.members(func(name []byte) error { return d.indexMember(s, string(name)) })
	})
	if err != nil {
		return nil, illegalArgument("Invalid metadata: %v", err)
	}
	if err := checkTopLevel(d.members); err != nil {
		return nil, err
	}
	if d.members.has("view-uuid") {
		d.kind = viewKind
	}
	d.summary = summarize(d.members)
	return d, nil
}

func (d *Document) indexMember(s *scanner, name string) error {
	read := s.skip
	if _, indexed := indexedLists[name]; indexed && s.PeekKind() != 'n' {
		read = func() error { return d.indexList(s, name) }
	}
	raw, err := s.capture(read)
	d.members.add(name, raw)
	return err
}

func (d *Document) indexList(s *scanner, name string) error {
	l, idMember := new(rawList), indexedLists[name]
	var id []byte
	findID := func(member []byte) error {
		value, err := s.ReadValue()
		if string(member) == idMember.name {
			id = value
		}
		return err
	}
	err := s.elements(func() error {
		id = nil
		raw, err := s.capture(func() error { return s.members(findID) })
		if err == nil && !idMember.value.accepts(id) && (id != nil || !idMember.optional) {
			return fmt.Errorf("element %d needs %s as its %s", len(l.entries), idMember.value.description, idMember.name)
		}
		l.add(elementKey(id), raw)
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	d.lists[name] = l
	return nil
}

func (d *Document) checkTable() error {
	version := d.int("format-version")
	if version == 1 {
		if err := d.implyV1Members(); err != nil {
			return err
		}
	}
	what := fmt.Sprintf("v%d table metadata", version)
	if err := slices.Concat(tableRules, tableRulesByVersion[version]).check(what, d.get); err != nil {
		return err
	}
	if err := d.checkSchemaSpecAndOrder(); err != nil {
		return err
	}
	return d.checkRefs()
}

// checkSchemaSpecAndOrder checks that the current schema, partition spec and sort order exist and fit each other.
func (d *Document) checkSchemaSpecAndOrder() error {
	columns, err := d.currentColumns()
	if err != nil {
		return err
	}
	spec, err := decodeCurrent[partitionSpec](d, specs)
	if err != nil {
		return err
	}
	order, err := decodeCurrent[sortOrder](d, sortOrders)
	if err != nil {
		return err
	}
	if err := spec.check(columns); err != nil {
		return err
	}
	return order.check(columns)
}

func (d *Document) checkRefs() error {
	snapshots := d.list("snapshots").mutableCopy()
	head, hasHead := d.currentSnapshotID()
	if hasHead && !snapshots.has(head) {
		return illegalArgument("Invalid table metadata: Cannot find current version, snapshot %d", head)
	}
	for _, e := range objectOf(d.get("refs")).entries {
		ref, err := refRules.read("ref "+e.key, e.raw)
		switch {
		case err != nil:
			return err
		case !snapshots.has(ref.int("snapshot-id")):
			return illegalArgument("Snapshot for reference %s does not exist in the existing snapshots list", e.key)
		case e.key == mainBranch && (!hasHead || ref.int("snapshot-id") != head):
			return illegalArgument("Current snapshot ID does not match main branch (%d != %d)", head, ref.int("snapshot-id"))
		}
	}
	return nil
}

func (d *Document) checkView() error {
	if err := viewRules.check("view metadata", d.get); err != nil {
		return err
	}
	raw, err := viewVersions.current(d)
	if err != nil {
		return err
	}
	if _, err := readViewVersion(raw); err != nil {
		return err
	}
	_, err = d.currentColumns()
	return err
}
