package scan

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
)

// Request is the protocol's PlanTableScanRequest. Its min-rows-requested is only a hint, and is ignored.
type Request struct {
	SnapshotID        *int64         `json:"snapshot-id,omitzero"`
	StartSnapshotID   *int64         `json:"start-snapshot-id,omitzero"`
	EndSnapshotID     *int64         `json:"end-snapshot-id,omitzero"`
	UseSnapshotSchema bool           `json:"use-snapshot-schema,omitzero"`
	CaseSensitive     *bool          `json:"case-sensitive,omitzero"`
	Select            []string       `json:"select,omitzero"`
	StatsFields       []string       `json:"stats-fields,omitzero"`
	Filter            jsontext.Value `json:"filter,omitzero"`
}

// Pinned is a Request that means the same files in every later state of its table.
type Pinned struct {
	Request Request `json:"request"`
	// CurrentSchemaID is the table's when the request came.
	CurrentSchemaID int64 `json:"current-schema-id"`
	// AtBranchHead says that the snapshot was then the head of a branch.
	AtBranchHead bool `json:"at-branch-head,omitzero"`
}

// lastSnapshotID is nil for the scan of a table without data.
func (r *Request) lastSnapshotID() *int64 {
	if r.EndSnapshotID != nil {
		return r.EndSnapshotID
	}
	return r.SnapshotID
}

// Pin fixes what a request leaves to the table's present state.
func (t *Table) Pin(request Request) (Pinned, error) {
	switch incremental := request.StartSnapshotID != nil || request.EndSnapshotID != nil; {
	case incremental && request.SnapshotID != nil:
		return Pinned{}, fault.BadRequest.New("A scan has either a snapshot-id, or a start-snapshot-id and an end-snapshot-id")
	case incremental && (request.StartSnapshotID == nil || request.EndSnapshotID == nil):
		return Pinned{}, fault.BadRequest.New("An incremental scan needs both start-snapshot-id and end-snapshot-id")
	case request.lastSnapshotID() == nil && t.current != nil:
		request.SnapshotID, request.UseSnapshotSchema = &t.current.ID, false
	}
	last := request.lastSnapshotID()
	return Pinned{request, t.currentSchemaID, last != nil && slices.Contains(t.branchHeads, *last)}, nil
}

// Scan binds a request to the table.
func (t *Table) Scan(pinned Pinned, source Source) (*Scan, error) {
	request := &pinned.Request
	s := &Scan{table: t, source: source, pinned: pinned, projections: map[int32]*predicate{}}
	if id := request.lastSnapshotID(); id != nil {
		if s.snapshot = t.snapshots[*id]; s.snapshot == nil {
			return nil, fault.IllegalArgument.New("Cannot find snapshot with ID %d", *id)
		}
	}
	var err error
	if s.columns, err = t.binderFor(pinned, s.snapshot); err != nil {
		return nil, err
	}
	for _, name := range request.Select {
		// Engines also select columns that no schema has, such as _file and _row_id.
		if _, err := s.columns.find(name); err != nil && name != "*" && !strings.HasPrefix(name, "_") {
			return nil, err
		}
	}
	for _, name := range request.StatsFields {
		c, err := s.columns.find(name)
		if err != nil {
			return nil, err
		}
		if c != ambiguous {
			s.statsIDs = append(s.statsIDs, c.id)
		}
	}
	slices.Sort(s.statsIDs)
	s.statsIDs = slices.Compact(s.statsIDs)
	s.filter, s.negation, err = bindFilter(request.Filter, s.columns)
	return s, err
}

func (t *Table) binderFor(pinned Pinned, scanned *snapshot) (*binder, error) {
	current := t.schemas[pinned.CurrentSchemaID]
	if current == nil {
		return nil, fault.IllegalArgument.New("The table no longer has schema %d, with which the scan began", pinned.CurrentSchemaID)
	}
	caseSensitive := pinned.Request.CaseSensitive
	b := &binder{table: t, chosen: current, other: current, caseSensitive: caseSensitive == nil || *caseSensitive}
	if scanned != nil && scanned.SchemaID != nil && t.schemas[*scanned.SchemaID] != nil {
		b.other = t.schemas[*scanned.SchemaID]
	}
	if pinned.Request.UseSnapshotSchema {
		b.chosen, b.other, b.eitherMeant = b.other, b.chosen, pinned.AtBranchHead || pinned.Request.EndSnapshotID != nil
	}
	return b, nil
}

// appendsSince returns the snapshots that appended files after start, up to and including end.
func (t *Table) appendsSince(start int64, end *snapshot) ([]*snapshot, error) {
	var appends []*snapshot
	// The count ends a circle of parents.
	for at, left := end, len(t.snapshots); at != nil && at.ParentID != nil && left > 0; at, left = t.snapshots[*at.ParentID], left-1 {
		if at.Summary.Operation == "append" {
			appends = append(appends, at)
		}
		if *at.ParentID == start {
			return appends, nil
		}
	}
	return nil, fault.IllegalArgument.New("Starting snapshot (exclusive) %d is not a parent ancestor of end snapshot %d", start, end.ID)
}
