package metadata

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
)

const defaultFormatVersion = 2

// Create is a CreateTableRequest or a CreateViewRequest.
type Create struct {
	// Body is the request as it was sent.
	Body []byte
	// Location is empty if the request leaves it to the catalog.
	Name, Location string
	Stage          bool
	Properties     map[string]string
	// UUID is not part of the request. The caller may set it; otherwise the table or view gets a random one.
	UUID string

	members *rawObject
}

var (
	createRules = objectRules{
		required("name", aName), required("schema", anObject), optional("location", aString), optional("stage-create", aBoolean),
		optional("partition-spec", anObject), optional("write-order", anObject), optional("view-version", anObject),
		optional("properties", aStringMap),
	}

	// reservedProperties are instructions or derived values, and are not stored when a table is created.
	reservedProperties = setOf([]string{
		"format-version", "uuid", "snapshot-count", "current-snapshot-id", "current-snapshot-summary",
		"current-snapshot-timestamp-ms", "current-schema", "default-partition-spec", "default-sort-order",
	})
)

// ParseCreate checks the form of a create request, as strictly as ParseCommit.
func ParseCreate(body []byte) (*Create, error) {
	members, err := createRules.readRequest("create request", body)
	if err != nil {
		return nil, err
	}
	if err := checkNameCase(members); err != nil {
		return nil, err
	}
	members.freeze()
	return &Create{
		Body: body, Name: members.text("name"), Location: members.text("location"), members: members,
		Stage: startsWith(members.get("stage-create"), 't'), Properties: textMapOf(members.get("properties")),
	}, nil
}

// WithProperties returns a copy of the request that has other properties.
func (c *Create) WithProperties(properties map[string]string) *Create {
	encoded := objectOf(nil)
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		encoded.add(key, quote(properties[key]))
	}
	changed := *c
	changed.Properties, changed.members = properties, &rawObject{*c.members.mutableCopy()}
	changed.members.put("properties", encoded.encode())
	changed.Body = changed.members.encode()
	changed.members.freeze()
	return &changed
}

// NewTable builds the table that a request asks for, at location, with fresh ids.
func NewTable(request *Create, location string, now time.Time) (*Document, error) {
	var err error
	members := request.members
	properties := objectOf(members.get("properties"))
	version := int64(defaultFormatVersion)
	if properties.has("format-version") {
		if version, err = strconv.ParseInt(properties.text("format-version"), 10, 32); err != nil {
			return nil, illegalArgument("Invalid format-version: %s", excerpt(properties.get("format-version")))
		}
	}
	b, err := newTableBuilder(version, now)
	if err != nil {
		return nil, err
	}
	properties.removeIf(func(e rawEntry[string]) bool { return reservedProperties[e.key] })
	b.properties().put("write.parquet.compression-codec", quote("zstd"))
	if err := b.putProperties(properties); err != nil {
		return nil, err
	}
	if err := b.putFreshSchemaSpecAndOrder(members); err != nil {
		return nil, err
	}
	return b.buildNew(location, request.UUID)
}

func (b *builder) putFreshSchemaSpecAndOrder(request *rawObject) error {
	schema, err := unmarshal[Schema]("schema", request.get("schema"))
	if err != nil {
		return err
	}
	replacements := map[int32]int32{}
	assignFreshIDs(schema.Fields, new(int32), replacements)
	for i, id := range schema.IdentifierFieldIDs {
		if schema.IdentifierFieldIDs[i] = replacements[id]; replacements[id] == 0 {
			return checkIdentifier(id, nil)
		}
	}
	if err := b.putSchema(schema); err != nil {
		return err
	}
	if err := b.putFreshSpec(request.get("partition-spec"), replacements); err != nil {
		return err
	}
	return b.putFreshSortOrder(request.get("write-order"), replacements)
}

func (b *builder) putFreshSpec(raw []byte, replacements map[int32]int32) error {
	if raw == nil {
		return nil
	}
	spec, err := unmarshal[partitionSpec]("partition spec", raw)
	if err != nil {
		return err
	}
	for i := range spec.Fields {
		spec.Fields[i].FieldID = nil
		if err := spec.Fields[i].replaceSourceIDs(replacements, "partition"); err != nil {
			return err
		}
	}
	return b.putSpec(spec)
}

func (b *builder) putFreshSortOrder(raw []byte, replacements map[int32]int32) error {
	if raw == nil {
		return nil
	}
	order, err := unmarshal[sortOrder]("sort order", raw)
	if err != nil {
		return err
	}
	for i := range order.Fields {
		if err := order.Fields[i].replaceSourceIDs(replacements, "sort"); err != nil {
			return err
		}
	}
	if err := b.putSortOrder(order); err != nil {
		return err
	}
	b.set(sortOrders.currentIDMember, encodeInt(b.lastAddedIDs[sortOrders.member]))
	return nil
}

// NewTableFromCommit builds a table from the commit that ends a staged create. It keeps the commit's ids, which
// the files written meanwhile use. location applies if the commit sets none.
func NewTableFromCommit(c *Commit, location string, now time.Time) (*Document, error) {
	for _, item := range c.requirements {
		if item.name != "assert-create" {
			return nil, illegalArgument("Invalid create requirements: %s", item.name)
		}
	}
	version := int64(defaultFormatVersion)
	if at := slices.IndexFunc(c.updates, hasName("upgrade-format-version")); at >= 0 {
		version = c.updates[at].args.int("format-version")
	}
	b, err := newTableBuilder(version, now)
	if err != nil {
		return nil, err
	}
	if err := b.applyUpdates(c.updates); err != nil {
		return nil, err
	}
	if len(b.editList(schemas.member).liveEntries()) == 0 {
		return nil, validationFailed("Cannot create a table without a schema")
	}
	return b.buildNew(location, "")
}

// NewView builds the view that a request asks for, at location.
func NewView(request *Create, location string, now time.Time) (*Document, error) {
	members := request.members
	if !members.has("view-version") {
		return nil, illegalArgument("Invalid create request: view-version is missing")
	}
	version, err := readViewVersion(members.get("view-version"))
	if err != nil {
		return nil, err
	}
	if len(elementsOf(version.get("representations"))) == 0 {
		return nil, illegalArgument("Cannot create view without specifying a query")
	}
	b := builderFromTemplate(`{"view-uuid":"","format-version":1,"location":"","properties":{},"schemas":[],"current-version-id":0,
		"versions":[],"version-log":[]}`, now)
	if err := b.addSchema(members); err != nil {
		return nil, err
	}
	version.put("version-id", encodeInt(1))
	version.put("schema-id", encodeInt(lastAddedID))
	if err := b.putVersion(version); err != nil {
		return nil, err
	}
	b.set(viewVersions.currentIDMember, encodeInt(1))
	if err := b.putProperties(objectOf(members.get("properties"))); err != nil {
		return nil, err
	}
	return b.buildNew(location, request.UUID)
}

func newTableBuilder(version int64, now time.Time) (*builder, error) {
	if version < 1 || version > tableKind.newestFormatVersion() {
		return nil, illegalArgument("Unsupported format version: v%d (supported: v%d)", version, tableKind.newestFormatVersion())
	}
	counters := [...]string{1: "", 2: `"last-sequence-number":0,`, 3: `"last-sequence-number":0,"next-row-id":0,`}
	return builderFromTemplate(fmt.Sprintf(`{"format-version":%d,"table-uuid":"","location":"",%s"last-updated-ms":0,"last-column-id":0,
		"current-schema-id":0,"schemas":[],"default-spec-id":0,"partition-specs":[],"last-partition-id":%d,
		"default-sort-order-id":0,"sort-orders":[],"properties":{},"current-snapshot-id":-1,"refs":{},"snapshots":[],
		"statistics":[],"partition-statistics":[],"snapshot-log":[],"metadata-log":[]}`,
		version, counters[version], firstPartitionID-1), now), nil
}

func builderFromTemplate(template string, now time.Time) *builder {
	base, err := indexDocument([]byte(template))
	if err != nil {
		panic(err)
	}
	return newBuilder(base, now)
}

// buildNew fills in what a new table or view was not given, and finishes it.
func (b *builder) buildNew(location, id string) (*Document, error) {
	if member := b.kind.String() + "-uuid"; b.text(member) == "" {
		b.set(member, quote(cmp.Or(id, uuid.NewString())))
	}
	if b.text("location") == "" {
		b.putLocation(location)
	}
	if b.text("location") == "" {
		return nil, illegalArgument("Cannot create a %s without a location", b.kind)
	}
	b.writeBackOpenedObjects()
	if !b.IsView() {
		if all := b.editList(specs.member); len(all.liveEntries()) == 0 {
			all.add(0, []byte(unpartitioned))
		}
		if all := b.editList(sortOrders.member); !all.has(0) && b.int(sortOrders.currentIDMember) == 0 {
			all.add(0, []byte(unsorted))
		}
		b.setCurrentSnapshot()
	}
	return b.build("")
}
