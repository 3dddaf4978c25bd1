package broker

import (
	"context"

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
	return Dispatch(ctx, s, op, on, func(t *Target) (backends.Conversion, error) {
		if t.Plain == nil {
			return backends.Conversion{}, fault.BadRequest.New("Catalog %s has no plain tables to convert; only a hive catalog does", t.On.Catalog)
		}
		return t.Plain.Convert(ctx, t.On.Ident(), dryRun)
	})
}
