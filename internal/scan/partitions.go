package scan

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
)

// pagePartition is what a page says alike of every file in a partition.
type pagePartition struct {
	values jsontext.Value
	// withheld says that values is empty, because the client could not take one of them.
	withheld bool
	// residual is nil only for PyIceberg, which takes that for true, and is slow to parse one. Java fails without one.
	residual jsontext.Value
}

func (w *pageWriter) partition(e *entry) (*pagePartition, error) {
	if known := w.partitions[e.partitionKey()]; known != nil {
		return known, nil
	}
	values, err := w.partitionValues(e)
	if err != nil {
		return nil, err
	}
	partition := &pagePartition{residual: w.scan.pinned.Request.Filter}
	if w.options.ForPyIceberg && slices.Contains(values, nil) {
		values, partition.withheld = nil, true
	}
	if partition.values, err = json.Marshal(values); err != nil {
		return nil, damaged("the partition of %s cannot be written as JSON: %v", e.Location, err)
	}
	if w.matchesWholly(e) {
		if partition.residual = jsontext.Value("true"); w.options.ForPyIceberg {
			partition.residual = nil
		}
	}
	w.partitions[e.partitionKey()] = partition
	return partition, nil
}

func (w *pageWriter) partitionValues(e *entry) ([]any, error) {
	values := make([]any, len(e.spec.fields))
	for position, field := range e.spec.fields {
		// Java takes only a null for a field whose column is dropped.
		source, _ := w.scan.columns.numbered(field.sourceID)
		if !e.Partition.Value(position).Valid || field.transform.isVoid() || source == nil || w.scan.columns.chosen.byID[source.id] == nil {
			continue
		}
		t := field.transform.resultType(source.valueType)
		v, ok := t.decode(e.Partition.Value(position))
		if !ok {
			return nil, fault.Unsupported.New("The server cannot read partition field %s of %s: plan on the client", field.name, e.Location)
		}
		if values[position] = t.jsonValue(v); w.options.ForPyIceberg {
			values[position] = t.pyIcebergValue(v)
		}
	}
	return values, nil
}

// pyIcebergValue is nil for a value that PyIceberg cannot be given. It converts no partition value from its JSON form,
// and uses each as it is for a column that a file lacks. So a date in text would match no filter.
func (t valueType) pyIcebergValue(v value) any {
	switch {
	case t.kind == kindDate || t.kind == kindTime || t.kind == kindTimestamp || t.kind == kindTimestampNano:
		return v.number
	case t.kind == kindDecimal || t.kind == kindUUID || t.kind == kindBinary || t.isNaN(v):
		return nil
	}
	return t.jsonValue(v)
}

// checkHoldsPartitionColumns refuses a file that is sent without its partition values, if the client will need one.
// Should it miss such a file, PyIceberg still fails, only with no word of why.
func (s *Scan) checkHoldsPartitionColumns(data *entry) error {
	selected := s.pinned.Request.Select
	for _, field := range data.spec.fields {
		source := s.columns.chosen.byID[field.sourceID]
		if !s.table.hasImportedFiles || source == nil || !field.transform.isIdentity() || len(selected) > 0 && !slices.Contains(selected, source.name) {
			continue
		}
		if stats := data.Stats.Of(source.id); data.Stats != "" && stats.Values == metadata.Unset && stats.Size == metadata.Unset {
			return fault.Unsupported.New("File %s has column %s only in its partition, and PyIceberg cannot take a partition "+
				"with a null, decimal, UUID, binary or NaN value from a server: set scan-planning-mode to client", data.Location, source.name)
		}
	}
	return nil
}

// matchesWholly reports whether a file's partition shows that each of its rows matches the filter. A null or a NaN can
// fail both a test and its negation, and engines disagree on the two zeros, so nulls and floats show nothing.
func (w *pageWriter) matchesWholly(e *entry) bool {
	if w.negations[e.spec.id] == nil {
		w.negations[e.spec.id] = w.scan.negation.project(e.spec)
	}
	return !w.negations[e.spec.id].mayMatch(func(t *term) extent {
		if known := t.extentInPartition(e.Partition); known.others && !t.floats() {
			return known
		}
		return anyValues(t.valueType)
	})
}
