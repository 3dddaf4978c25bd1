package console

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"icebroker/internal/model"
)

// snapshot is one row of a table's history. A total that the writer left out is NaN.
type snapshot struct {
	ID, parent                        int64
	Time                              time.Time
	Operation                         string
	Added, Deleted, Rows, Files, Size float64
	// Rows includes those that these deletes remove.
	PositionDeletes, EqualityDeletes float64
	// Refs names the branches and tags that point here.
	Refs    []string
	Current bool
}

// ref is a branch or a tag.
type ref struct {
	Name, Type string
	Snapshot   int64
	Time       time.Time
}

// readSnapshot returns nil for a snapshot that is not there.
func readSnapshot(stored *snapshotEntry) *snapshot {
	if stored == nil {
		return nil
	}
	total := func(text anyText) float64 {
		value, err := strconv.ParseUint(string(text), 10, 64)
		if err != nil {
			return math.NaN()
		}
		return float64(value)
	}
	summary := stored.Summary
	return &snapshot{
		*cmp.Or(stored.ID, new(int64)), stored.ParentID, time.UnixMilli(stored.TimestampMS), string(summary.Operation),
		total(summary.Added), total(summary.Deleted), total(summary.Rows), total(summary.Files), total(summary.Size),
		total(summary.PositionDeletes), total(summary.EqualityDeletes), nil, false,
	}
}

// HasDeletes reports whether a query would find fewer rows than the data files hold.
func (s *snapshot) HasDeletes() bool { return s.PositionDeletes > 0 || s.EqualityDeletes > 0 }

func showSnapshots(p *page, on model.Securable) error {
	doc, err := loadDocument(p, on)
	if err != nil {
		return err
	}
	var all []*snapshot
	byID := map[int64]*snapshot{}
	for _, stored := range slices.Backward(doc.Snapshots) {
		read := readSnapshot(&stored)
		read.Current = stored.ID != nil && read.ID == doc.CurrentSnapshotID
		all, byID[read.ID] = append(all, read), read
	}
	slices.SortStableFunc(all, func(a, b *snapshot) int { return b.Time.Compare(a.Time) })
	p.Data["Snapshots"], p.Data["Refs"] = paged(p, all), readRefs(doc.Refs, byID)
	addTimeline(p, byID, doc.CurrentSnapshotID)
	return nil
}

func readRefs(all map[string]refEntry, byID map[int64]*snapshot) (refs []ref) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		id := all[name].SnapshotID
		head := cmp.Or(byID[id], &snapshot{})
		refs, head.Refs = append(refs, ref{name, all[name].Type, id, head.Time}), append(head.Refs, name)
	}
	slices.SortStableFunc(refs, func(a, b ref) int { return cmp.Compare(a.Type, b.Type) })
	return refs[:min(len(refs), maxRows)]
}

// addTimeline charts the ancestors of the current snapshot, since other branches have totals of their own.
func addTimeline(p *page, byID map[int64]*snapshot, current int64) {
	var line []*snapshot
	for at := byID[current]; at != nil && len(line) < len(byID); at = byID[at.parent] {
		line = append(line, at)
	}
	if len(line) == 0 {
		return
	}
	slices.Reverse(line)
	slices.SortStableFunc(line, func(a, b *snapshot) int { return a.Time.Compare(b.Time) })
	var rows, sizes []point
	for _, at := range line {
		x := float64(at.Time.UnixMilli())
		rows, sizes = append(rows, point{x, at.Rows}), append(sizes, point{x, at.Size})
	}
	p.Data["Charts"] = []chart{newChart("Rows in data files", rows, true, exact), newChart("Size", sizes, true, size)}
	p.Data["First"], p.Data["Last"] = line[0].Time, line[len(line)-1].Time
}
