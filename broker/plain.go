package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// openPlain returns what a credential for a plain table may cover, which is never for writing.
func (t *Target) openPlain(ctx context.Context, derived *backends.Derivation) (locations.Access, error) {
	access, err := t.broker.inventory.OpenPlain(ctx, t.Inventoried, t.On.Ident(), derived.Places, t.caller)
	access.Places = append(slices.Clip(access.Places), derived.Directory)
	return access, err
}

var tableChanges = []string{policy.UpdateTable.Name, policy.DropTable.Name, policy.PurgeTable.Name, policy.UnregisterTable.Name, policy.RenameTable.Name}

// explainReadOnly replaces the error of a change that found no Iceberg table, if the name is a plain table's.
func (t *Target) explainReadOnly(ctx context.Context, op *policy.Operation, err error) error {
	if !errors.Is(err, fault.NoSuchTable) || t.Settings().PlainTables == nil || !slices.Contains(tableChanges, op.Name) {
		return err
	}
	return cmp.Or(t.Plain.RefuseChange(ctx, t.On.Ident()), err)
}

func (s *Session) sweepPlainTables(ctx context.Context, now time.Time) (failures error) {
	for _, definition := range s.caller.Directory().Catalogs {
		if definition.PlainTables == nil {
			continue
		}
		catalog, err := s.broker.OpenCatalog(ctx, s.Realm(), definition.Name)
		if err == nil {
			err = catalog.Plain.Sweep(ctx, now)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
