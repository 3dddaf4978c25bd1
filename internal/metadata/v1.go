package metadata

import (
	"fmt"

	"github.com/google/uuid"
)

// implyV1Members works out the lists that early writers left out: they kept one schema and one spec, and no order.
func (d *Document) implyV1Members() error {
	if schema := d.get("schema"); d.get("schemas") == nil && anObject.accepts(schema) {
		members := objectOf(schema)
		members.put("schema-id", encodeInt(members.int("schema-id")))
		d.implyList(schemas, members.int("schema-id"), members.encode())
	}
	if fields := d.get("partition-spec"); d.get("partition-specs") == nil && fields != nil {
		d.implyList(specs, 0, fmt.Appendf(nil, `{"spec-id":0,"fields":%s}`, fields))
	}
	if d.get("sort-orders") == nil {
		d.implyList(sortOrders, 0, []byte(unsorted))
	}
	if d.get("last-partition-id") != nil {
		return nil
	}
	stored, err := d.partitionSpecs()
	last := int64(firstPartitionID - 1)
	for _, spec := range stored {
		last = max(last, spec.lastFieldID())
	}
	d.implied.add("last-partition-id", encodeInt(last))
	return err
}

func (d *Document) implyList(v versionedList, id int64, element []byte) {
	d.lists[v.member] = &rawList{entries: []rawEntry[int64]{{id, element}}}
	d.implied.add(v.member, []byte("[]")) // render takes the elements from the list
	d.implied.add(v.currentIDMember, encodeInt(id))
	d.members.remove(v.currentIDMember)
}

// finishV1 brings the members that only v1 has, or that only v1 may omit, in line with a changed schema, spec,
// sort order or format version.
func (b *builder) finishV1() error {
	for _, member := range b.implied.entries {
		if !b.members.has(member.key) {
			b.set(member.key, member.raw)
		}
	}
	b.implied = rawObject{}
	if b.int("format-version") > 1 {
		return b.upgradeFromV1()
	}
	schema, _ := schemas.current(b.Document)
	spec, _ := specs.current(b.Document)
	b.set("schema", schema)
	b.set("partition-spec", objectOf(spec).get("fields"))
	return nil
}

func (b *builder) upgradeFromV1() error {
	b.members.remove("schema")
	b.members.remove("partition-spec")
	if b.text("table-uuid") == "" {
		b.set("table-uuid", quote(uuid.NewString()))
	}
	for _, e := range b.editList(schemas.member).liveEntries() {
		if schema := objectOf(e.raw); !schema.has("schema-id") {
			schema.put("schema-id", encodeInt(e.key))
			b.editList(schemas.member).put(e.key, schema.encode())
		}
	}
	stored, err := b.partitionSpecs() // with the field ids that v1 could leave out
	for _, spec := range stored {
		b.editList(specs.member).put(spec.ID, marshal(spec))
	}
	return err
}
