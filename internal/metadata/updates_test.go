package metadata

import (
	"cmp"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
)

const hour = int64(time.Hour / time.Millisecond)

type updates []string

// Unless a case says otherwise, its table is v2 with the snapshots 1 and 2 on main. given is committed first.
func prepared(t *testing.T, version int, given updates) *Document {
	t.Helper()
	return apply(t, newTable(t, cmp.Or(version, 2), 1, 2), given...)
}

func TestUpdates(t *testing.T) {
	key := func(id, secret string) string {
		return fmt.Sprintf(`{"action":"add-encryption-key","encryption-key":{"key-id":%q,"encrypted-key-metadata":%q}}`, id, secret)
	}
	for name, tc := range map[string]struct {
		version       int
		given, commit updates
		want          want
	}{
		"a schema gets the next free id": {
			commit: updates{addColumn(`"int"`), chooseSchema},
			want:   want{"schemas/*/schema-id": "[0,1]", "current-schema-id": "1", "last-column-id": "4"}},
		"an equal schema keeps its id, and -1 finds it": {
			given: updates{addColumn(`"decimal(9,2)"`), chooseSchema}, commit: updates{addColumn(`"DECIMAL(9, 2)"`), addSchema(threeColumns), chooseSchema},
			want: want{"schemas/*/schema-id": "[0,1]", "current-schema-id": "0", "last-column-id": "4"}},
		"a long default is exact": {
			version: 3, commit: updates{addColumn(`"long","initial-default":9007199254740993,"write-default":9223372036854775807`)},
			want: want{"schemas/1/fields/3/initial-default": "9007199254740993", "schemas/1/fields/3/write-default": "9223372036854775807"}},
		"an empty default stays and a null one goes": {
			version: 3, commit: updates{addColumn(`"string","initial-default":"","write-default":null,"doc":null`)},
			want: want{"schemas/1/fields/3": `{"id":4,"initial-default":"","name":"extra","required":false,"type":"string"}`}},
		"v2 takes a write default": {
			commit: updates{addColumn(`"decimal(9, 2)","write-default":"1.50"`)}, want: want{"schemas/1/fields/3/write-default": `"1.50"`}},
		"v3 takes its types": {
			version: 3, commit: updates{addColumn(`"variant"`), addColumn(`"Geography(OGC:CRS84, karney)"`), addColumn(`"timestamptz_ns"`)},
			want: want{"schemas/*/fields/3/type": `[null,"variant","geography(OGC:CRS84, karney)","timestamptz_ns"]`}},
		"an empty struct keeps its fields": {
			commit: updates{addColumn(`{"type":"struct","fields":[]}`)}, want: want{"schemas/1/fields/3/type": `{"fields":[],"type":"struct"}`}},
		"schemas and specs are removed": {
			given:  updates{addColumn(`"int"`), addSpec(byDay)},
			commit: updates{`{"action":"remove-schemas","schema-ids":[1,9]}`, `{"action":"remove-partition-specs","spec-ids":[1]}`},
			want:   want{"schemas/*/schema-id": "[0]", "partition-specs/*/spec-id": "[0]", "last-partition-id": "1000"}},
		"a removed schema's id stands for the new schema": {
			given: updates{addColumn(`"int"`), chooseSchema},
			commit: updates{addOrder(1, "identity"), `{"action":"set-current-schema","schema-id":0}`, `{"action":"remove-schemas","schema-ids":[1]}`,
				addColumn(`"date"`), chooseSchema, addOrder(4, "year")},
			want: want{"schemas/*/schema-id": "[0,1]", "sort-orders/2/fields/0/transform": `"year"`}},
		"an equal spec keeps its id": {
			given: updates{addSpec(byDay)}, commit: updates{addSpec(byDay), chooseSpec},
			want: want{"partition-specs/*/spec-id": "[0,1]", "default-spec-id": "1"}},
		"missing partition field ids are reused or new": {
			given:  updates{addSpec(byDay)},
			commit: updates{addSpec(`{"name":"b","transform":"bucket[4]","source-id":1}`, `{"name":"day","transform":"day","source-id":2}`)},
			want:   want{"partition-specs/2/fields/*/field-id": "[1001,1000]", "last-partition-id": "1001"}},
		"an unknown transform passes": {
			commit: updates{addSpec(`{"name":"z","transform":"Zorder","source-ids":[1,3],"hint":1}`), chooseSpec},
			want:   want{"partition-specs/1/fields": `[{"field-id":1000,"hint":1,"name":"z","source-ids":[1,3],"transform":"Zorder"}]`}},
		"a v1 void field may lose its column": {
			version: 1, given: updates{addSpec(byDay), chooseSpec},
			commit: updates{addSpec(`{"name":"day","transform":"void","source-id":2,"field-id":1000}`), chooseSpec, addSchema(idColumn), chooseSchema},
			want:   want{"partition-spec/*/transform": `["void"]`, "schema/fields/*/name": `["id"]`, "last-column-id": "3"}},
		"sort orders count from 1 and are reused": {
			commit: updates{addOrder(1, "identity"), addOrder(2, "day"), addOrder(1, "IDENTITY"), chooseOrder},
			want:   want{"sort-orders/*/order-id": "[0,1,2]", "default-sort-order-id": "1"}},
		"unsorted is 0": {
			given:  updates{addOrder(1, "identity"), chooseOrder},
			commit: updates{`{"action":"add-sort-order","sort-order":{"order-id":5,"fields":[]}}`, chooseOrder},
			want:   want{"sort-orders/*/order-id": "[0,1]", "default-sort-order-id": "0"}},
		"a snapshot keeps its key and loses its nulls": {
			commit: updates{addSnapshot(1<<62+1, `,"sequence-number":3,"key-id":"k","parent-snapshot-id":null`)},
			want: want{"snapshots/2/key-id": `"k"`, "snapshots/2/parent-snapshot-id": "", "snapshots/2/snapshot-id": "4611686018427387905",
				"last-sequence-number": "3", "current-snapshot-id": "2"}},
		"a replace may reuse the last sequence number": {
			commit: updates{`{"action":"remove-snapshot-ref","ref-name":"main"}`, addSnapshot(3, `,"sequence-number":2`), setRef("main", "branch", 3)},
			want:   want{"last-sequence-number": "2", "current-snapshot-id": "3", "snapshot-log/*/snapshot-id": "[1,2,3]"}},
		"a snapshot from the future does not set the clock": {
			commit: updates{addSnapshotAt(3, nowMS+hour, `,"sequence-number":3`), setRef("b", "branch", 3)},
			want:   want{"last-updated-ms": fmt.Sprint(nowMS)}},
		"snapshots that were never current for a reader are not logged": {
			commit: updates{addSnapshot(3, `,"sequence-number":3`), setRef("main", "branch", 3), addSnapshot(4, `,"sequence-number":4`), setRef("main", "branch", 4)},
			want:   want{"snapshot-log/*/snapshot-id": "[1,2,4]", "snapshots/*/snapshot-id": "[1,2,3,4]"}},
		"a rollback is logged": {
			commit: updates{setRef("main", "branch", 1)}, want: want{"snapshot-log/*/snapshot-id": "[1,2,1]", "current-snapshot-id": "1"}},
		"retention is set and cleared": {
			given:  updates{`{"action":"set-snapshot-ref","ref-name":"b","type":"branch","snapshot-id":1,"max-ref-age-ms":5}`},
			commit: updates{`{"action":"set-snapshot-ref","ref-name":"b","type":"BRANCH","snapshot-id":1,"min-snapshots-to-keep":2}`},
			want:   want{"refs/b": `{"min-snapshots-to-keep":2,"snapshot-id":1,"type":"branch"}`}},
		"rows get ids": {
			version: 3, commit: updates{addSnapshot(3, `,"sequence-number":3,"first-row-id":20,"added-rows":5`)}, want: want{"next-row-id": "25"}},
		"row ids are never handed out twice": {
			version: 3, commit: updates{addSnapshot(3, `,"sequence-number":3,"first-row-id":30,"added-rows":5`)}, want: want{"next-row-id": "35"}},
		"expiry takes refs, statistics and earlier history along": {
			given:  updates{addSnapshot(3, `,"sequence-number":3`), setRef("main", "branch", 3), setRef("v", "tag", 2), setStatistics(2), setStatistics(3)},
			commit: updates{removeSnapshot(2)},
			want: want{"snapshots/*/snapshot-id": "[1,3]", "snapshot-log/*/snapshot-id": "[3]", "refs/v": "",
				"statistics/*/snapshot-id": "[3]", "partition-statistics/*/snapshot-id": "[3]"}},
		"removing the current snapshot drops main": {
			commit: updates{removeSnapshot(2)}, want: want{"refs": "{}", "current-snapshot-id": "-1", "snapshot-log": "[]"}},
		"v3 has no -1 for no snapshot": {
			version: 3, commit: updates{`{"action":"remove-snapshot-ref","ref-name":"main"}`}, want: want{"current-snapshot-id": ""}},
		"a blob never has null properties": {
			commit: updates{setStatistics(1)},
			want:   want{"statistics/0/blob-metadata": `[{"fields":[1],"sequence-number":1,"snapshot-id":1,"type":"ndv"}]`}},
		"statistics are removed": {
			given:  updates{setStatistics(1), setStatistics(2)},
			commit: updates{`{"action":"remove-statistics","snapshot-id":1}`, `{"action":"remove-partition-statistics","snapshot-id":2}`},
			want:   want{"statistics/*/snapshot-id": "[2]", "partition-statistics/*/snapshot-id": "[1]"}},
		"the first key with an id stays": {
			given: updates{key("a", "AAAA"), key("b", "BBBB")}, commit: updates{key("a", "CCCC"), `{"action":"remove-encryption-key","key-id":"b"}`},
			want: want{"encryption-keys": `[{"encrypted-key-metadata":"AAAA","key-id":"a"}]`}},
		"a reserved property is only a property": {
			commit: updates{setProperty("format-version", "3")}, want: want{"format-version": "2", "properties/format-version": `"3"`}},
		"a location loses its slash": {
			commit: updates{`{"action":"set-location","location":"s3://b/u/"}`}, want: want{"location": `"s3://b/u"`}},
		"v1 to v2": {
			version: 1, commit: updates{upgradeTo(2)},
			want: want{"format-version": "2", "last-sequence-number": "0", "schema": "", "partition-spec": "", "next-row-id": ""}},
		"v1 to v3, with an append": {
			version: 1, commit: updates{upgradeTo(3), addSnapshot(3, `,"sequence-number":1,"parent-snapshot-id":2,"first-row-id":0,"added-rows":7`)},
			want: want{"format-version": "3", "last-sequence-number": "1", "next-row-id": "7", "current-snapshot-id": "2"}},
	} {
		t.Run(name, func(t *testing.T) { tc.want.check(t, apply(t, prepared(t, tc.version, tc.given), tc.commit...)) })
	}
}

func TestRefusedUpdates(t *testing.T) {
	illegal, validation, conflict := fault.IllegalArgument, fault.Validation, fault.CommitFailed
	identifiedBy := func(id int) string {
		return fmt.Sprintf(`{"action":"add-schema","schema":{"type":"struct","identifier-field-ids":[%d],"fields":[%s]}}`, id, threeColumns)
	}
	list := `{"type":"list","element-id":5,"element":"int","element-required":true}`
	for _, tc := range []struct {
		version int
		commit  updates
		kind    fault.Kind
		message string
	}{
		{2, updates{`{"action":"assign-uuid","uuid":"00000000-0000-4000-8000-000000000000"}`}, illegal, "Cannot reassign uuid"},
		{2, updates{upgradeTo(1)}, illegal, "Cannot downgrade v2 table to v1"},
		{2, updates{upgradeTo(4)}, illegal, "unsupported format version: v4"},
		{2, updates{`{"action":"set-location","location":""}`}, illegal, "location must be a string that is not empty"},
		{2, updates{setProperty(previousVersionsMax, "many")}, validation, "must have integer value"},
		{2, updates{setProperty("commit.retry.num-retries", "-1")}, validation, "non negative"},
		{2, updates{setProperty(compressionCodec, "zstd")}, illegal, "Invalid codec name"},
		{2, updates{`{"action":"set-current-view-version","view-version-id":1}`}, illegal, "to a table"},

		{2, updates{chooseSchema}, validation, "none has been added"},
		{2, updates{`{"action":"set-current-schema","schema-id":9}`}, illegal, "unknown id: 9"},
		{2, updates{`{"action":"set-default-spec","spec-id":9}`}, illegal, "unknown id: 9"},
		{2, updates{`{"action":"set-default-sort-order","sort-order-id":9}`}, illegal, "unknown id: 9"},
		{2, updates{`{"action":"remove-schemas","schema-ids":[0]}`}, illegal, "Cannot remove the current schema"},
		{2, updates{`{"action":"remove-partition-specs","spec-ids":[0]}`}, illegal, "Cannot remove the default partition spec"},
		{2, updates{addColumn(`"variant"`)}, illegal, "variant is not supported until v3"},
		{2, updates{addColumn(`"int","initial-default":1`)}, illegal, "non-null default (1) is not supported until v3"},
		{3, updates{addColumn(`"int","write-default":"one"`)}, illegal, "Invalid default for extra"},
		{3, updates{addColumn(`"int","write-default":3000000000`)}, illegal, "Invalid default for extra"},
		{3, updates{addColumn(`"date","write-default":19000`)}, illegal, "Invalid default for extra"},
		{3, updates{addColumn(`"decimal(9, 2)","write-default":"1.5"`)}, illegal, "lacks the scale"},
		{3, updates{addColumn(`"varchar"`)}, illegal, "Cannot parse type of extra"},
		{3, updates{addColumn(`"decimal(39, 2)"`)}, illegal, "Cannot parse type of extra"},
		{3, updates{addColumn(`"int(3)"`)}, illegal, "Cannot parse type of extra"},
		{3, updates{addColumn(`"struct"`)}, illegal, "Cannot parse type of extra"},
		{3, updates{addColumn(`{"type":"int"}`)}, illegal, "Cannot parse type of extra"},
		{2, updates{addColumn(`{"type":"list","element":"int"}`)}, illegal, `"extra.element" needs an id`},
		{2, updates{addSchema(idColumn, idColumn)}, illegal, "both have the id 1"},
		{2, updates{addSchema(idColumn, `{"id":9,"name":"id","required":true,"type":"int"}`)}, validation, "multiple fields for name id"},
		{2, updates{identifiedBy(9)}, illegal, "field does not exist"},
		{2, updates{identifiedBy(3)}, illegal, "not a required field"},

		{2, updates{addSpec(byDay), chooseSpec, addSchema(idColumn), chooseSchema}, validation, "Cannot find source column for partition field"},
		{2, updates{addOrder(3, "identity"), chooseOrder, addSchema(idColumn), chooseSchema}, validation, "Cannot find source column for sort field"},
		{2, updates{addSpec(`{"name":"d","transform":"day","source-id":1}`)}, validation, "Invalid source type long for transform: day"},
		{2, updates{addOrder(1, "hour")}, validation, "Invalid source type long for transform: hour"},
		{2, updates{addSpec(`{"name":"b","transform":"bucket[0]","source-id":1}`)}, illegal, "positive"},
		{2, updates{addSpec(byDay, `{"name":"day","transform":"identity","source-id":1}`)}, illegal, "name more than once"},
		{2, updates{addSpec(`{"name":"data","transform":"identity","source-id":1}`)}, illegal, "sourced from different field"},
		{2, updates{addSpec(byDay), addSchema(threeColumns, `{"id":4,"name":"day","required":false,"type":"int"}`), chooseSchema}, illegal, "sourced from different field"},
		{2, updates{addSpec(byDay), addSpec(`{"name":"id","transform":"identity","source-id":1,"field-id":1000}`)}, validation, "belongs to another field"},
		{2, updates{addColumn(list), chooseSchema, addSpec(`{"name":"e","transform":"identity","source-id":5}`)}, validation, "Invalid partition field parent"},
		{2, updates{addColumn(list), chooseSchema, addSpec(`{"name":"e","transform":"identity","source-id":4}`)}, validation, "non-primitive"},
		{1, updates{addSpec(`{"name":"id","transform":"identity","source-id":1,"field-id":1001}`)}, validation, "sequential IDs"},

		{2, updates{addSnapshot(2, `,"sequence-number":3`)}, validation, "Snapshot already exists for id: 2"},
		{2, updates{addSnapshot(3, `,"sequence-number":2,"parent-snapshot-id":1`)}, conflict, "sequence number 2 older than last sequence number 2"},
		{2, updates{addSnapshot(3, `,"sequence-number":1`)}, conflict, "sequence number 1 older than last sequence number 2"},
		{1, updates{addSnapshot(3, `,"sequence-number":1`)}, illegal, "Sequence number must be 0 in v1"},
		{2, updates{addSnapshot(-1, `,"sequence-number":3`)}, illegal, "stands for no snapshot"},
		{2, updates{`{"action":"add-snapshot","snapshot":{"snapshot-id":3,"sequence-number":3,"timestamp-ms":1}}`}, illegal, "manifest-list is missing"},
		{3, updates{addSnapshot(3, `,"sequence-number":3`)}, validation, "first-row-id is null"},
		{3, updates{addSnapshot(3, `,"sequence-number":3,"first-row-id":20`)}, validation, "added-rows is null"},
		{3, updates{addSnapshot(3, `,"sequence-number":3,"first-row-id":10,"added-rows":1`)}, conflict, "behind table next-row-id: 10 < 20"},
		{2, updates{addSnapshotAt(3, nowMS+hour, `,"sequence-number":3`), setRef("main", "branch", 3)}, illegal, "check the writer's clock"},
		{2, updates{addSnapshotAt(3, nowMS-hour, `,"sequence-number":3`), setRef("main", "branch", 3)}, illegal, "check the writer's clock"},
		{2, updates{setRef("main", "tag", 1)}, validation, "Cannot set main to a tag"},
		{2, updates{setRef("b", "branch", 9)}, validation, "Cannot set b to unknown snapshot: 9"},
		{2, updates{setRef("b", "twig", 1)}, illegal, "branch or tag"},
		{2, updates{`{"action":"set-snapshot-ref","ref-name":"v","type":"tag","snapshot-id":1,"min-snapshots-to-keep":1}`}, illegal, "Tags do not support"},
		{2, updates{`{"action":"set-statistics","statistics":{"snapshot-id":1}}`}, illegal, "is missing"},
		{3, updates{`{"action":"add-encryption-key","encryption-key":{"key-id":"a","encrypted-key-metadata":"!"}}`}, illegal, "base64"},
	} {
		t.Run(tc.message, func(t *testing.T) {
			_, err := try(prepared(t, tc.version, nil), tc.commit...)
			requireFault(t, err, tc.kind, tc.message)
		})
	}
}

func TestCommitsThatChangeNothing(t *testing.T) {
	doc := apply(t, newTable(t, 2, 1), setProperty("a", "b"), setStatistics(1))
	for _, commit := range []updates{
		{},
		{`{"action":"assign-uuid","uuid":"9C12D441-03FE-4693-9A96-A0705DDF69C1"}`, upgradeTo(2)},
		{`{"action":"set-location","location":"` + home + `/"}`},
		{setProperty("a", "b"), `{"action":"remove-properties","removals":["absent"]}`},
		{addSchema(threeColumns), chooseSchema, addSpec(), chooseSpec},
		{setRef("main", "branch", 1), `{"action":"remove-snapshot-ref","ref-name":"absent"}`, removeSnapshot(9), setStatistics(1)},
		{`{"action":"remove-statistics","snapshot-id":9}`, `{"action":"remove-encryption-key","key-id":"absent"}`},
	} {
		assert.Same(t, doc, apply(t, doc, commit...), "%s", commit)
	}
}

func TestRequirements(t *testing.T) {
	doc := apply(t, newTable(t, 2, 1), setRef("v", "tag", 1))
	holding := `{"type":"assert-table-uuid","uuid":"9C12D441-03FE-4693-9A96-A0705DDF69C1"},
		{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":1},{"type":"assert-ref-snapshot-id","ref":"b","snapshot-id":null},
		{"type":"assert-ref-snapshot-id","ref":"b"},{"type":"assert-last-assigned-field-id","last-assigned-field-id":3},
		{"type":"assert-current-schema-id","current-schema-id":0},{"type":"assert-last-assigned-partition-id","last-assigned-partition-id":999},
		{"type":"assert-default-spec-id","default-spec-id":0},{"type":"assert-default-sort-order-id","default-sort-order-id":0}`
	_, err := doc.Apply(commitOf(t, holding), storedAt, now)
	require.NoError(t, err)

	for requirement, message := range map[string]string{
		`"assert-create"`:                                                    "table already exists",
		`"assert-table-uuid","uuid":"x"`:                                     "UUID does not match: expected " + tableUUID + " != x",
		`"assert-ref-snapshot-id","ref":"v"`:                                 "tag v was created concurrently",
		`"assert-ref-snapshot-id","ref":"main","snapshot-id":2`:              "branch main has changed: expected id 2 != 1",
		`"assert-ref-snapshot-id","ref":"b","snapshot-id":1`:                 "branch or tag b is missing, expected 1",
		`"assert-last-assigned-field-id","last-assigned-field-id":2`:         "last assigned field id changed: expected id 2 != 3",
		`"assert-current-schema-id","current-schema-id":2`:                   "current schema changed: expected id 2 != 0",
		`"assert-last-assigned-partition-id","last-assigned-partition-id":2`: "last assigned partition id changed: expected id 2 != 999",
		`"assert-default-spec-id","default-spec-id":2`:                       "default partition spec changed: expected id 2 != 0",
		`"assert-default-sort-order-id","default-sort-order-id":2`:           "default sort order changed: expected id 2 != 0",
	} {
		_, err := doc.Apply(commitOf(t, `{"type":`+requirement+`}`), storedAt, now)
		requireFault(t, err, fault.CommitFailed, "Requirement failed: "+message)
	}
	_, err = doc.Apply(commitOf(t, `{"type":"assert-view-uuid","uuid":"x"}`), storedAt, now)
	requireFault(t, err, fault.Validation, "against a table")
}

func TestClocks(t *testing.T) {
	t.Run("a table written by a fast clock still takes commits", func(t *testing.T) {
		ahead := fmt.Sprint(nowMS + hour)
		doc := patched(t, newTable(t, 2), fmt.Sprintf(`"last-updated-ms":%d`, nowMS), `"last-updated-ms":`+ahead)
		want{"last-updated-ms": ahead, "current-snapshot-id": "1"}.check(t, apply(t, doc, appendOn(doc, "main", 1)))
	})
	t.Run("a snapshot may be older than the last change", func(t *testing.T) {
		doc := apply(t, newTable(t, 2), addSnapshotAt(1, nowMS-hour, `,"sequence-number":1`), setRef("main", "branch", 1))
		want{"snapshot-log/0/timestamp-ms": fmt.Sprint(nowMS - hour)}.check(t, doc)
	})
}

func TestMetadataLog(t *testing.T) {
	doc := newTable(t, 2)
	commit := func(file string, update string) []string {
		next, err := doc.Apply(commitOf(t, "", update), file, now)
		require.NoError(t, err)
		obsolete := next.ObsoleteFiles(doc)
		doc = next
		return obsolete
	}
	assert.Empty(t, commit("a", setProperty(previousVersionsMax, "3")))
	for _, file := range []string{"b", "c", "d"} {
		assert.Empty(t, commit(file, setProperty("x", file)), "the table has not asked for deletion")
	}
	assert.Equal(t, []string{"b", "c", "d"}, doc.MetadataLog())
	assert.Equal(t, []string{"b"}, commit("e", setProperty(deleteAfterCommit, "TRUE")))
	assert.Equal(t, []string{"c", "d", "e"}, commit("f", setProperty(previousVersionsMax, "0")))
	assert.Equal(t, []string{"f"}, doc.MetadataLog())
}

func TestUnknownPartsSurvive(t *testing.T) {
	doc := newTable(t, 2, 1)
	for old, replacement := range map[string]string{
		`"location":`:      `"future":{"n":123456789012345678901234567890,"f":1.50},"location":`,
		`"type":"string"`:  `"type":"hologram(3)","unit":"m"`,
		`"manifest-list":`: `"lineage":[9007199254740993],"manifest-list":`,
		`"type":"branch"`:  `"type":"branch","owner":"x"`,
		`"properties":{`:   `"properties":{"lone":"\ud800",`,
	} {
		doc = patched(t, doc, old, replacement)
	}
	evolved := addSchema(idColumn, `{"id":3,"name":"renamed","required":false,"type":"hologram(3)","unit":"m"}`)
	doc = apply(t, doc, appendOn(doc, "main", 2), setProperty("a", "b"), evolved, chooseSchema, upgradeTo(3))
	want{
		"future": `{"f":1.50,"n":123456789012345678901234567890}`, "snapshots/0/lineage": "[9007199254740993]",
		"schemas/0/fields/2/unit": `"m"`, "schemas/1/fields/1/unit": `"m"`, "schemas/1/fields/1/type": `"hologram(3)"`,
		"refs/main": `{"owner":"x","snapshot-id":2,"type":"branch"}`,
	}.check(t, doc)
	assert.Contains(t, string(doc.JSON()), `"lone":"\ud800"`)
}

func TestEarlyV1Metadata(t *testing.T) {
	early := parse(t, `{"format-version":1,"location":"s3://b/t","last-updated-ms":1,"last-column-id":3,"last-sequence-number":0,
		"schema":{"type":"struct","fields":[{"id":1,"name":"id","required":true,"type":"LONG"}]},
		"partition-spec":[{"name":"id","transform":"identity","source-id":1}],"current-snapshot-id":7,
		"snapshots":[{"snapshot-id":7,"timestamp-ms":1,"manifests":["s3://b/t/m.avro"]}]}`)
	guard := `{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":7},{"type":"assert-last-assigned-partition-id","last-assigned-partition-id":1000}`
	appended, err := early.Apply(commitOf(t, guard, appendOn(early, "main", 8)), storedAt, now)
	require.NoError(t, err)
	want{"schemas": "", "table-uuid": "", "refs/main/snapshot-id": "8", "snapshots/0/manifests": `["s3://b/t/m.avro"]`}.check(t, appended)

	want{"schemas/*/schema-id": "[0,1]", "schema/schema-id": "1", "current-schema-id": "1", "partition-specs/*/spec-id": "[0]"}.
		check(t, apply(t, appended, addSchema(threeColumns), chooseSchema))

	upgraded := apply(t, appended, upgradeTo(2))
	want{
		"schema": "", "schemas/*/schema-id": "[0]", "partition-specs/0/fields/0/field-id": "1000", "last-partition-id": "1000",
		"sort-orders": `[{"fields":[],"order-id":0}]`, "default-sort-order-id": "0",
	}.check(t, upgraded)
	assert.Len(t, upgraded.Summary().UUID, len(tableUUID))
}

func TestAnImpliedMainBranchCanBeRemoved(t *testing.T) {
	for version, none := range map[int]string{2: "-1", 3: ""} {
		doc := patched(t, newTable(t, version, 1), `"main":{"snapshot-id":1,"type":"branch"}`, "")
		want{"current-snapshot-id": none}.check(t, apply(t, doc, `{"action":"remove-snapshot-ref","ref-name":"main"}`))
	}
}

func TestDocumentsAreSharedSafely(t *testing.T) {
	base := bigTable(t, 100)
	before := string(base.JSON())
	var group sync.WaitGroup
	for id := range int64(8) {
		group.Go(func() {
			commit := updates{appendOn(base, "main", 1000+id), setProperty("writer", fmt.Sprint(id))}
			for expired := range 5 * id {
				commit = append(commit, removeSnapshot(1+expired))
			}
			next, err := try(base, commit...)
			if assert.NoError(t, err) {
				head, _ := next.CurrentSnapshot()
				assert.Equal(t, 1000+id, head.ID)
				assert.Equal(t, int(101-5*id), next.SnapshotCount())
			}
		})
	}
	group.Wait()
	assert.Equal(t, before, string(base.JSON()))
	assert.Equal(t, 100, base.SnapshotCount())
	assert.NotContains(t, base.Summary().Properties, "writer")
}
