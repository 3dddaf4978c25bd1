package history

import (
	"context"
	"errors"
	"slices"

	"icebroker/internal/store"
)

// One query reads journalPage records, and one search holds on to at most maxKeptJournal bytes of their lines.
const journalPage, maxKeptJournal = 500, 16 << 20

// errRepacked says that Tidy has moved entries between two reads of a scan, which may have seen them twice or never.
var errRepacked = errors.New("the journal was packed")

// reader is one search's view of the store. Its scans share one reading of the journal.
type reader struct {
	store store.Store
	// journal has the names that the journal had before any of the index was read. So a record that is packed meanwhile
	// is missed in the journal, which shows.
	journal []string
	// kept has the records of the minutes that have been read, uncompressed, as long as there was room for so many bytes.
	kept map[minute][]store.Record
	room int
}

// newReader first stores what this replica has recorded.
func (a *Archive) newReader(ctx context.Context) (*reader, error) {
	if err := a.sync(ctx); err != nil {
		return nil, err
	}
	r := &reader{store: a.store}
	return r, r.listJournal(ctx)
}

func (r *reader) listJournal(ctx context.Context) (err error) {
	r.kept = map[minute][]store.Record{}
	r.journal, err = r.namesInJournal(ctx, "")
	return err
}

func (r *reader) namesInJournal(ctx context.Context, when minute) ([]string, error) {
	records, err := r.store.List(ctx, store.Range{Scope: journalScope, Prefix: string(when), NamesOnly: true})
	names := make([]string, len(records))
	for i, record := range records {
		names[i] = record.Name
	}
	return names, err
}

// journalFrom returns the names of a minute and of those before it.
func (r *reader) journalFrom(when minute) []string {
	first, _ := slices.BinarySearch(r.journal, string(when))
	return r.journal[first:]
}

// eachInJournal visits the records of a minute. If the caller has read blocks of that minute, the records must still be in
// the journal, which proves that none of them is in those blocks.
func (r *reader) eachInJournal(ctx context.Context, when minute, afterBlocks bool, visit func(store.Record) error) error {
	names := r.journalFrom(when)
	names = names[:len(names)-len(r.journalFrom(when+"~"))]
	kept, found := r.kept[when]
	if !found {
		return r.fetch(ctx, when, names, visit)
	}
	if afterBlocks && len(names) > 0 {
		now, err := r.namesInJournal(ctx, when)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(names, func(name string) bool { _, found := slices.BinarySearch(now, name); return !found }) {
			return errRepacked
		}
	}
	for _, record := range kept {
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) fetch(ctx context.Context, when minute, names []string, visit func(store.Record) error) error {
	var kept []store.Record
	for part := range slices.Chunk(names, journalPage) {
		records, err := r.store.GetAll(ctx, journalScope, part)
		if err != nil {
			return err
		}
		if len(records) < len(part) {
			return errRepacked
		}
		for _, record := range records {
			if r.room > 0 {
				if record.Value, err = linesOf(record, nil); err != nil {
					return err
				}
				kept, r.room = append(kept, record), r.room-len(record.Value)
			}
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	if len(kept) == len(names) {
		r.kept[when] = kept
	}
	return nil
}
