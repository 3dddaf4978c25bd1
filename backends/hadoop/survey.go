package hadoop

import (
	"context"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/model"
)

var _ bridge.Surveyable = (*driver)(nil)

// Records finds each table's version in a listing, because a survey reads no file, not even the version hint.
func (d *driver) Records(gate backends.Gate) backends.Records {
	return bridge.PointerRecords{Gate: gate, Lister: d, Read: func(ctx context.Context, id model.Ident) (bridge.Pointer, error) {
		dir, valid := d.tablePath(id)
		if !valid {
			return bridge.Pointer{}, nil
		}
		return d.newestListed(ctx, dir)
	}}
}
