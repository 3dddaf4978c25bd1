package broker

import (
	"context"
	"log/slog"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/policy"
)

// Convert makes a plain table an Iceberg table in place. It keeps its name, and so its grants.
func (s *Session) Convert(ctx context.Context, on model.Securable, dryRun bool) (backends.Conversion, error) {
	op := policy.ConvertTable
	if dryRun {
		op = policy.PlanConversion
	}
	return s.withPlain(ctx, op, on, func(t *Target) (backends.Conversion, error) {
		done, err := t.Plain.Convert(ctx, t.On.Ident(), dryRun)
		if err == nil && !dryRun && len(done.Outlying) > 0 {
			if err := t.broker.inventory.AdoptConverted(ctx, t.Inventoried, t.On.Ident(), done.Outlying); err != nil {
				slog.WarnContext(ctx, "a converted table's partitions may need icebroker adopt", "table", t.On.String(), "error", err)
			}
		}
		return done, err
	})
}

// UndoConversion gives a converted table's old entry its name back.
func (s *Session) UndoConversion(ctx context.Context, on model.Securable) (backends.Conversion, error) {
	return s.withPlain(ctx, policy.UndoConversion, on, func(t *Target) (backends.Conversion, error) {
		done, err := t.Plain.UndoConversion(ctx, t.On.Ident())
		if err == nil && t.hasDeadForward() {
			err = t.removeForward(ctx)
		}
		return done, err
	})
}

func (s *Session) withPlain(ctx context.Context, op *policy.Operation, on model.Securable, do func(*Target) (backends.Conversion, error)) (backends.Conversion, error) {
	return Dispatch(ctx, s, op, on, func(t *Target) (backends.Conversion, error) {
		if t.Plain == nil {
			return backends.Conversion{}, fault.BadRequest.New("Catalog %s has no plain tables to convert; only a hive or glue catalog does", t.On.Catalog)
		}
		return do(t)
	})
}
