package metadata

import (
	"bytes"
	"strings"

	"github.com/google/uuid"
)

// updateAction is one type of update. A nil function means that it does not apply to that kind of document.
type updateAction struct {
	rules                     objectRules
	applyToTable, applyToView func(b *builder, args *rawObject) error
}

var updateActions = map[string]updateAction{
	"assign-uuid":            {objectRules{required("uuid", aUUID)}, (*builder).assignUUID, (*builder).assignUUID},
	"upgrade-format-version": {objectRules{required("format-version", anInt)}, (*builder).upgradeFormatVersion, (*builder).upgradeFormatVersion},
	"set-location":           {objectRules{required("location", aName)}, (*builder).setLocation, (*builder).setLocation},
	"set-properties":         {objectRules{required("updates", aStringMap)}, (*builder).setProperties, (*builder).setProperties},
	"remove-properties":      {objectRules{required("removals", anArrayOf(aString))}, (*builder).removeProperties, (*builder).removeProperties},

	"add-schema":             {objectRules{required("schema", anObject)}, (*builder).addSchema, (*builder).addSchema},
	"set-current-schema":     {objectRules{required("schema-id", anInt)}, schemas.setCurrent, nil},
	"remove-schemas":         {objectRules{required("schema-ids", anArrayOf(anInt))}, schemas.remove, nil},
	"add-spec":               {objectRules{required("spec", anObject)}, (*builder).addSpec, nil},
	"set-default-spec":       {objectRules{required("spec-id", anInt)}, specs.setCurrent, nil},
	"remove-partition-specs": {objectRules{required("spec-ids", anArrayOf(anInt))}, specs.remove, nil},
	"add-sort-order":         {objectRules{required("sort-order", anObject)}, (*builder).addSortOrder, nil},
	"set-default-sort-order": {objectRules{required("sort-order-id", anInt)}, sortOrders.setCurrent, nil},

	"add-snapshot":        {objectRules{required("snapshot", anObject)}, (*builder).addSnapshot, nil},
	"remove-snapshots":    {objectRules{required("snapshot-ids", anArrayOf(aLong))}, (*builder).removeSnapshots, nil},
	"set-snapshot-ref":    {append(objectRules{required("ref-name", aName)}, refRules...), (*builder).setRef, nil},
	"remove-snapshot-ref": {objectRules{required("ref-name", aString)}, (*builder).removeRef, nil},

	"set-statistics":              {objectRules{required("statistics", anObject)}, (*builder).setStatistics, nil},
	"remove-statistics":           {objectRules{required("snapshot-id", aLong)}, removeFrom("statistics"), nil},
	"set-partition-statistics":    {objectRules{required("partition-statistics", anObject)}, (*builder).setPartitionStatistics, nil},
	"remove-partition-statistics": {objectRules{required("snapshot-id", aLong)}, removeFrom("partition-statistics"), nil},
	"add-encryption-key":          {objectRules{required("encryption-key", anObject)}, (*builder).addEncryptionKey, nil},
	"remove-encryption-key":       {objectRules{required("key-id", aString)}, removeFrom("encryption-keys"), nil},

	"add-view-version":         {objectRules{required("view-version", anObject)}, nil, (*builder).addVersion},
	"set-current-view-version": {objectRules{required("view-version-id", anInt)}, nil, viewVersions.setCurrent},
}

var (
	aUUID = valueRule{"a UUID", func(raw []byte) bool {
		const canonicalLength = 36
		return len(unquote(raw)) == canonicalLength && uuid.Validate(textOf(raw)) == nil
	}}

	partitionStatisticsRules = objectRules{
		required("snapshot-id", aLong), required("statistics-path", aString), required("file-size-in-bytes", aLong),
	}
	statisticsRules = append(objectRules{required("file-footer-size-in-bytes", aLong), required("blob-metadata", anArray)},
		partitionStatisticsRules...)
	blobRules = objectRules{
		required("type", aString), required("snapshot-id", aLong), required("sequence-number", aLong), required("fields", anArrayOf(anInt)),
		optional("properties", aStringMap),
	}
	encryptionKeyRules = objectRules{
		required("key-id", aString), required("encrypted-key-metadata", aBase64), optional("encrypted-by-id", aString),
		optional("properties", aStringMap),
	}
)

func updateRules(name string) (objectRules, bool) {
	a, known := updateActions[name]
	return a.rules, known
}

func (b *builder) applyUpdates(items []commitItem) error {
	for _, item := range items {
		apply := updateActions[item.name].applyToTable
		if b.kind == viewKind {
			apply = updateActions[item.name].applyToView
		}
		if apply == nil {
			return illegalArgument("Cannot apply update %s to a %s", item.name, b.kind)
		}
		if err := apply(b, item.args); err != nil {
			return err
		}
	}
	return nil
}

// assignUUID refuses to change a UUID, which Java allows: grants and caches rely on it.
func (b *builder) assignUUID(args *rawObject) error {
	member := b.kind.String() + "-uuid"
	switch current := b.text(member); {
	case current == "":
		b.set(member, args.get("uuid"))
	case !strings.EqualFold(current, args.text("uuid")):
		return illegalArgument("Cannot reassign uuid: the %s has %s", b.kind, current)
	}
	return nil
}

func (b *builder) upgradeFormatVersion(args *rawObject) error {
	from, to := b.int("format-version"), args.int("format-version")
	switch {
	case to > b.kind.newestFormatVersion():
		return illegalArgument("Cannot upgrade %s to unsupported format version: v%d (supported: v%d)",
			b.kind, to, b.kind.newestFormatVersion())
	case to < from:
		return illegalArgument("Cannot downgrade v%d %s to v%d", from, b.kind, to)
	}
	b.set("format-version", encodeInt(to))
	if from < 2 && to >= 2 {
		b.set("last-sequence-number", encodeInt(0))
	}
	if from < 3 && to >= 3 {
		b.set("next-row-id", encodeInt(0))
	}
	return nil
}

func (b *builder) setLocation(args *rawObject) error {
	b.putLocation(args.text("location"))
	return nil
}

func (b *builder) putLocation(location string) {
	if location = trimSlashes(location); location != trimSlashes(b.text("location")) {
		b.set("location", quote(location))
	}
}

func (b *builder) setProperties(args *rawObject) error {
	return b.putProperties(objectOf(args.get("updates")))
}

func (b *builder) putProperties(updates *rawObject) error {
	properties := b.properties()
	for _, update := range updates.liveEntries() {
		if err := checkProperty(update.key, textOf(update.raw)); err != nil {
			return err
		}
		if old := properties.get(update.key); old == nil || !bytes.Equal(unquote(old), unquote(update.raw)) {
			properties.put(update.key, update.raw)
		}
	}
	return nil
}

func (b *builder) removeProperties(args *rawObject) error {
	for _, name := range textsOf(args.get("removals")) {
		b.properties().remove(name)
	}
	return nil
}

func (b *builder) setStatistics(args *rawObject) error {
	file, err := statisticsRules.read("statistics", args.get("statistics"))
	if err != nil {
		return err
	}
	blobs := elementsOf(file.get("blob-metadata"))
	for i, raw := range blobs {
		blob, err := blobRules.read("blob metadata", raw)
		if err != nil {
			return err
		}
		blobs[i] = blob.encode()
	}
	file.put("blob-metadata", encodeArray(blobs))
	b.editList("statistics").put(file.int("snapshot-id"), file.encode())
	return nil
}

func (b *builder) setPartitionStatistics(args *rawObject) error {
	file, err := partitionStatisticsRules.read("partition statistics", args.get("partition-statistics"))
	if err == nil {
		b.editList("partition-statistics").put(file.int("snapshot-id"), file.encode())
	}
	return err
}

// addEncryptionKey keeps the first key with an id, because files may be encrypted with it.
func (b *builder) addEncryptionKey(args *rawObject) error {
	key, err := encryptionKeyRules.read("encryption key", args.get("encryption-key"))
	if err != nil {
		return err
	}
	if keys, id := b.editList("encryption-keys"), elementKey(key.get("key-id")); !keys.has(id) {
		keys.add(id, key.encode())
	}
	return nil
}

func removeFrom(name string) func(*builder, *rawObject) error {
	return func(b *builder, args *rawObject) error {
		b.editList(name).remove(elementKey(args.get(indexedLists[name].name)))
		return nil
	}
}
