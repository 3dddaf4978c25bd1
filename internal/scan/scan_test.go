package scan

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"icebroker/internal/metadata"
	"icebroker/internal/scan/scantest"
)

// files is a Source without a cache.
type files map[string][]byte

func (f files) ManifestList(_ context.Context, location string) (*metadata.ManifestList, error) {
	return metadata.DecodeManifestList(location, f[location])
}

func (f files) Manifest(_ context.Context, location string, _ int64) (*metadata.Manifest, error) {
	return metadata.DecodeManifest(location, f[location])
}

func (files) CachedManifest(string, int64) *metadata.Manifest { return nil }

func (files) Compute(_ context.Context, work func() error) error { return work() }

func (files) Deletes(ctx context.Context, _ string, build func(context.Context) (*DeleteIndex, error)) (*DeleteIndex, error) {
	return build(ctx)
}

// sample is a table of format version 1 in its oldest form, with 3 batches of 2 files.
func sample(tb testing.TB) (*Table, files) {
	stored := files{}
	written := scantest.Table{Location: "t", Put: func(location string, content []byte) { stored[location] = content }}
	written.Append(tb, 3, 2)
	create := gjson.Parse(scantest.Create("t"))
	table, err := ParseTable(fmt.Appendf(nil, `{"format-version":1,"schema":%s,"partition-spec":%s,"current-snapshot-id":1,
		"snapshots":[{"snapshot-id":1,"manifests":["t/metadata/m0.avro","t/metadata/m1.avro","t/metadata/m2.avro"]}]}`,
		create.Get("schema").Raw, create.Get("partition-spec.fields").Raw))
	require.NoError(tb, err)
	return table, stored
}

var onePage = PageOptions{MaxFiles: math.MaxInt, MaxBytes: math.MaxInt, Until: time.Now().Add(24 * time.Hour)}

func countFiles(ctx context.Context, table *Table, source Source, filter string, options PageOptions) (count, pages int, _ error) {
	pinned, _ := table.Pin(Request{Filter: []byte(filter)})
	s, err := table.Scan(pinned, source)
	for at := new(Cursor); err == nil && at != nil; pages++ {
		var page *Page
		if page, err = s.Page(ctx, *at, options); err == nil {
			count, at = count+int(gjson.GetBytes(page.FileScanTasks, "#").Int()), page.Next
		}
	}
	return count, pages, err
}

var filterForms = map[string]int{
	`false`:           0,
	`{"type":"true"}`: 6,
	`{"type":"lt","left":{"type":"reference","name":"id"},"right":20}`:                                               2,
	`{"type":"eq","left":{"type":"reference","id":2},"right":{"type":"literal","value":1,"data-type":"int"}}`:        2,
	`{"type":"in","child":{"type":"reference","id":1},"values":{"type":"literals","data-type":"long","values":[5]}}`: 1,
	`{"type":"not-in","term":"batch","values":[0,{"type":"literal","value":2}]}`:                                     2,
	`{"type":"in","term":"id","values":[]}`:                                                                          0,
	`{"type":"not","child":{"type":"gt-eq","term":"id","value":"10"}}`:                                               1,

	// What cannot be evaluated prunes nothing, negated or not.
	`{"type":"near","term":"id"}`:                                                                6,
	`{"type":"not","child":{"type":"near","term":"id"}}`:                                         6,
	`{"type":"not","child":{"type":"gt","term":"id","value":-1.5}}`:                              6,
	`{"type":"eq","term":"id","value":null}`:                                                     6,
	`{"type":"in","term":"id","values":[1,"one"]}`:                                               6,
	`{"type":"in","term":"id"}`:                                                                  6,
	`{"type":"eq","left":"item","right":"zebra"}`:                                                6,
	`{"type":"gt","left":{"type":"reference","id":1},"right":{"type":"reference","id":4}}`:       6,
	`{"type":"eq","left":{"type":"apply","function":"f","arguments":[]},"right":1000}`:           6,
	`{"type":"eq","term":{"type":"transform","transform":"zorder","term":"id"},"value":1000}`:    6,
	`{"type":"eq","term":{"type":"transform","transform":"bucket[0]","term":"id"},"value":1000}`: 6,
	`{"type":"and","left":{"type":"near"},"right":{"type":"eq","term":"batch","value":2}}`:       2,
}

func TestFilterForms(t *testing.T) {
	table, stored := sample(t)
	for filter, want := range filterForms {
		count, _, err := countFiles(t.Context(), table, stored, filter, onePage)
		require.NoError(t, err, filter)
		require.Equal(t, want, count, filter)
	}
}

func TestAPageThatRunsOutOfTimeStillAdvances(t *testing.T) {
	table, stored := sample(t)
	count, pages, err := countFiles(t.Context(), table, stored, "", PageOptions{MaxFiles: 100, MaxBytes: math.MaxInt})
	require.NoError(t, err)
	require.Equal(t, []int{6, 3}, []int{count, pages})

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = countFiles(ended, table, stored, "", onePage)
	require.ErrorIs(t, err, context.Canceled)
}

func TestTheResidualIsTrueOnlyWhereThePartitionDecides(t *testing.T) {
	table, stored := sample(t)
	const lateBatch, lowID, unknown = `{"type":"gt","term":"batch","value":0}`, `{"type":"lt","term":"id","value":60}`, `{"type":"near"}`
	both := func(op, left, right string) string {
		return fmt.Sprintf(`{"type":%q,"left":%s,"right":%s}`, op, left, right)
	}
	for filter, decided := range map[string]int{
		"": 6, lateBatch: 4, lowID: 0, both("or", lateBatch, lowID): 4, both("and", lateBatch, lowID): 0, both("and", lateBatch, unknown): 0,
	} {
		pinned, _ := table.Pin(Request{Filter: []byte(filter)})
		s, err := table.Scan(pinned, stored)
		require.NoError(t, err)
		page, err := s.Page(t.Context(), Cursor{}, onePage)
		require.NoError(t, err)
		for _, residual := range gjson.GetBytes(page.FileScanTasks, "#.residual-filter").Array() {
			if residual.Raw == "true" {
				decided--
			} else {
				require.Equal(t, filter, residual.Raw)
			}
		}
		require.Zero(t, decided, filter)
		// A null fails both the test and its negation.
		require.Equal(t, filter == "", s.newPageWriter(onePage).matchesWholly(&entry{File: &metadata.File{Partition: "\x00"}, spec: table.specs[0]}))
	}
}

func TestLiteralsSurviveTheirJSONForm(t *testing.T) {
	for name, literals := range map[string][]string{
		"boolean":        {"false", "true"},
		"double":         {"-1.5e+00", "-0e+00", "0e+00", "2e+00"},
		"decimal(38, 2)": {`"-999999999999999999999999999999999999.99"`, `"-0.01"`, `"0.00"`, `"184467440737095516.16"`},
		"date":           {`"1969-12-31"`, `"2026-01-31"`},
		"time":           {`"00:00:00.000001"`, `"23:59:59.000000"`},
		"timestamptz":    {`"1969-12-31T23:59:59.999999+00:00"`, `"9999-01-01T00:00:00.000000+00:00"`},
		"timestamp_ns":   {`"1969-12-31T23:59:59.999999999"`, `"2026-01-01T00:00:00.000000001"`},
		"uuid":           {`"0a9f28b2-0000-4000-8000-000000000000"`, `"fa9f28b2-0000-4000-8000-000000000000"`},
		"fixed[2]":       {`"00FF"`, `"FF00"`},
	} {
		of, previous := typeNamed(name), value{number: math.MinInt64}
		for _, literal := range literals {
			v, ok := of.parseLiteral([]byte(literal))
			require.True(t, ok, literal)
			require.Positive(t, v.compare(previous), literal)
			written, err := json.Marshal(of.jsonValue(v))
			require.NoError(t, err)
			require.Equal(t, literal, string(written))
			previous = v
		}
	}
	for name, inexact := range map[string]string{
		"decimal(9, 2)": `"0.001"`, "timestamp": `"2026-01-01T00:00:00.0000001"`, "timestamp_ns": "1000", "timestamptz_ns": `"9999-01-01T00:00:00Z"`, "string": "1",
	} {
		_, ok := typeNamed(name).parseLiteral([]byte(inexact))
		require.False(t, ok, inexact)
	}
}

func TestBoundsOfADateBecomeTimestamps(t *testing.T) {
	v, ok := typeNamed("timestamp").decode(metadata.Optional{Bytes: string(binary.LittleEndian.AppendUint32(nil, math.MaxUint32)), Valid: true})
	require.True(t, ok)
	require.Equal(t, "1969-12-31T00:00:00.000000", typeNamed("timestamp").jsonValue(v))
}

// A row that passes a test lies in a partition that passes the test's projection.
func TestAProjectionNeverLosesARow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, pair := range [][2]string{
			{"int", "truncate[10]"}, {"int", "bucket[4]"}, {"long", "truncate[3]"}, {"decimal(20, 2)", "truncate[50]"}, {"string", "truncate[2]"},
			{"binary", "truncate[2]"}, {"date", "year"}, {"date", "month"}, {"date", "day"}, {"timestamp", "hour"}, {"timestamp_ns", "day"},
		} {
			source, by := typeNamed(pair[0]), transformNamed(pair[1])
			around := rapid.SampledFrom([]int64{0, -365, 31, -3600e6, 86400e9}).Draw(t, "around")
			draw := func() value {
				number := around + rapid.Int64Range(-12, 12).Draw(t, "offset")
				switch source.kind {
				case kindString, kindBinary:
					return value{text: rapid.StringOfN(rapid.RuneFrom([]rune("aé😀")), 0, 3, -1).Draw(t, "text")}
				case kindDecimal:
					return decimalValue(big.NewInt(number))
				case kindInt, kindDate:
					number %= 1e6
				}
				return value{number: number}
			}
			row, literal := draw(), draw()
			partition, ok := by.apply(source, row)
			require.True(t, ok)
			only := func(v value) func(*term) extent {
				return func(*term) extent { return extent{others: true, lower: v, upper: v, hasLower: true, hasUpper: true} }
			}
			for op := isNull; op <= notIn || op <= notStartsWith && source.kind == kindString; op++ {
				test := newTest(op, term{column: &column{valueType: source}, transform: identity, valueType: source}, literal)
				if test.mayMatch(only(row)) {
					require.True(t, test.projectOn(by, 0).mayMatch(only(partition)), "%v, operator %d", pair, op)
				}
			}
		}
	})
}

func TestANameThatTwoSchemasGiveToDifferentColumnsPrunesNothing(t *testing.T) {
	table, stored := sample(t)
	renumbered := newSchema()
	for id, name := range map[int32]string{8: "id", 9: "batch"} {
		require.NoError(t, renumbered.add(&id, name, &metadata.Type{Name: "long"}, false, nil))
	}
	table.schemas[1], table.currentSchemaID, table.current.SchemaID = renumbered, 1, new(int64(0))
	bind := func(name string) (*Scan, error) {
		pinned, _ := table.Pin(Request{SnapshotID: new(int64(1)), UseSnapshotSchema: true, Filter: fmt.Appendf(nil, `{"type":"is-null","term":%q}`, name)})
		return table.Scan(pinned, stored)
	}
	s, err := bind("id")
	require.NoError(t, err)
	require.Equal(t, everything, s.filter)
	_, err = bind("batch")
	require.ErrorContains(t, err, "one column in the snapshot's schema and another in the table's")
}

func FuzzFilter(f *testing.F) {
	table, stored := sample(f)
	for filter := range filterForms {
		f.Add(filter)
	}
	f.Fuzz(func(t *testing.T, filter string) {
		count, _, _ := countFiles(t.Context(), table, stored, filter, onePage)
		require.LessOrEqual(t, count, 6)
	})
}

func FuzzManifest(f *testing.F) {
	table, stored := sample(f)
	const first = "t/metadata/m0.avro"
	f.Add(stored[first])
	f.Fuzz(func(t *testing.T, manifest []byte) {
		stored[first] = manifest
		if count, _, err := countFiles(t.Context(), table, stored, `{"type":"gt","term":"id","value":0}`, onePage); err == nil {
			require.GreaterOrEqual(t, count, 4)
		}
	})
}

func BenchmarkDecodeManifest(b *testing.B) {
	stored := files{}
	written := scantest.Table{Put: func(location string, content []byte) { stored[location] = content }}
	written.Append(b, 1, 100)
	b.ReportAllocs()
	for b.Loop() {
		_, err := stored.Manifest(b.Context(), written.ManifestLocation(0), 0)
		require.NoError(b, err)
	}
}
