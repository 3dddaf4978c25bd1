package locations

import (
	"context"
	"log/slog"

	"icebroker/internal/model"
)

// Drift is a table or view of a federated catalog that the inventory has found to be new, changed or gone.
type Drift struct {
	Kind  model.Kind
	Ident model.Ident
	// State is nil if it is gone.
	State *State
	// LastUUID and LastFile are what the inventory had under that name, if anything.
	LastUUID, LastFile string
	// FirstPass says that the catalog had no inventory yet, so what is new to it need not be new.
	FirstPass bool
}

// Known returns the records under a name, and whether a pass has finished, so that a table without one is new.
func (i *Inventory) Known(ctx context.Context, catalogID string, id model.Ident) (records []*Table, surveyed bool, _ error) {
	progress, err := i.progress(ctx, catalogID)
	if err == nil {
		records, err = i.named(ctx, catalogID, id)
	}
	return records, progress.FinishedMS != 0, err
}

// tell reports whether the host has taken note. If it has not, the next pass is a whole one.
func (p *pass) tell(ctx context.Context, drift Drift, last *Table) bool {
	if p.catalog.isNative() {
		return true
	}
	// A record that no pass has listed was made by a load, and the table may still be news.
	if last != nil && (last.Listed || drift.State == nil) {
		drift.LastUUID, drift.LastFile = last.UUID, last.MetadataLocation
	}
	p.mu.Lock()
	drift.FirstPass = p.progress.FinishedMS == 0
	p.mu.Unlock()
	err := p.Host.Drifted(ctx, p.catalog.Definition, drift)
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "a change at an upstream will be told after the next pass", "catalog", p.catalog.Name, "object", drift.Ident.String(), "error", err)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.incomplete = true
	}
	return err == nil
}

// tellState is tell for an object that exists.
func (p *pass) tellState(ctx context.Context, state *State, last glimpse) bool {
	var known *Table
	if last.key.Name != "" && !p.catalog.isNative() {
		var err error
		if known, err = p.get(ctx, last.key); err != nil {
			return false
		}
	}
	return p.tell(ctx, Drift{Kind: state.Kind, Ident: state.Ident, State: state}, known)
}

// isTold reports whether the host hears of a record's end. An Iceberg table's without a UUID only stood in for it.
func (t *Table) isTold() bool {
	return !t.isStaged() && (t.UUID != "" || t.Kind == model.KindGenericTable)
}

// forget marks records as gone, once the host has been told.
func (p *pass) forget(ctx context.Context, gone []*Table) error {
	var told []*Table
	for _, t := range gone {
		if !t.isTold() || p.tell(ctx, Drift{Kind: t.Kind, Ident: t.Ident}, t) {
			told = append(told, t)
		}
	}
	return p.markGone(ctx, told)
}

// forgetNow is forget outside a pass. No later pass looks at a record that is marked, so the host must hear of it now.
func (i *Inventory) forgetNow(ctx context.Context, gone []*Table) error {
	for _, t := range gone {
		c, err := i.open(ctx, t)
		if c != nil && !c.isNative() && t.isTold() && t.GoneMS == 0 {
			err = i.Host.Drifted(ctx, c.Definition, Drift{Kind: t.Kind, Ident: t.Ident, LastUUID: t.UUID})
		}
		if err != nil {
			return err
		}
	}
	return i.markGone(ctx, gone)
}
