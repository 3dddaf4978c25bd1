package metadata

import (
	"bytes"

	"icebroker/internal/memory"
)

const (
	// bytesPerValue is what a decoded JSON value may take, however short its text.
	bytesPerValue = 128
	// bytesPerProperty comes on top, because a commit copies and compares the properties several times.
	bytesPerProperty = 384
	// valuesPerSnapshot leaves out the summary.
	valuesPerSnapshot = 12
	// furtherCopies is how often a commit decodes or encodes the text outside the snapshots, which are only copied once.
	furtherCopies = 3
	// manyValues and longText are where a closer estimate is worth a pass over the document.
	manyValues = 25_000
	longText   = 1 << 20
)

// WorkingSize bounds the memory that it takes to decode or change metadata: copies of its text, and its values.
func WorkingSize(doc []byte) int {
	values := countValues(doc)
	properties, inSummaries, outsideSnapshots := values, 0, len(doc)
	if values > manyValues || len(doc) > longText {
		properties, inSummaries, outsideSnapshots = survey(doc)
	}
	return len(doc) + outsideSnapshots*furtherCopies + (values-inSummaries)*bytesPerValue + properties*bytesPerProperty
}

// WorkingSize is a quicker estimate for metadata that is parsed already.
func (d *Document) WorkingSize() int {
	values := len(d.members.entries) + len(d.list("snapshots").entries)*valuesPerSnapshot
	outsideSnapshots := 0
	for _, member := range d.members.entries {
		if member.key != "snapshots" {
			values += countValues(member.raw)
			outsideSnapshots += len(member.key) + len(member.raw)
		}
	}
	return len(d.json) + outsideSnapshots*furtherCopies + values*bytesPerValue + len(d.summary.Properties)*bytesPerProperty
}

// InRoom calls decode once the server has the memory for it. It fails as memory.Reserve does.
func InRoom[T any](doc []byte, decode func([]byte) (T, error)) (none T, _ error) {
	release, err := memory.Reserve(WorkingSize(doc), "Decoding the metadata")
	if err != nil {
		return none, err
	}
	defer release()
	return decode(doc)
}

// countValues also counts punctuation within strings.
func countValues(text []byte) int {
	return bytes.Count(text, []byte{','}) + bytes.Count(text, []byte{'{'}) + bytes.Count(text, []byte{'['})
}

// survey counts a document's properties, and the values in its snapshots' summaries. Those are most of a long history,
// and are only ever decoded one snapshot at a time, so the largest summary is left out. It also measures the text of
// the other members.
func survey(doc []byte) (properties, inSummaries, outsideSnapshots int) {
	largest := 0
	_ = scan(doc, func(s *scanner) error { // decoding reports damage
		inSnapshot := func(name []byte) error {
			isSummary := string(name) == "summary"
			value, err := s.ReadValue()
			if isSummary {
				values := countValues(value)
				inSummaries, largest = inSummaries+values, max(largest, values)
			}
			return err
		}
		return s.members(func(name []byte) error {
			member := string(name)
			if member == "snapshots" && s.PeekKind() == '[' {
				return s.elements(func() error { return s.members(inSnapshot) })
			}
			start := s.InputOffset()
			defer func() { outsideSnapshots += len(member) + int(s.InputOffset()-start) }()
			if member == "properties" && s.PeekKind() == '{' {
				return s.members(func([]byte) error { properties++; return s.skip() })
			}
			return s.skip()
		})
	})
	return properties, inSummaries - largest, outsideSnapshots
}
