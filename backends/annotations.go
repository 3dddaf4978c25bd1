package backends

import (
	"context"

	"icebroker/internal/model"
)

// Annotator is implemented by the Surveyor, and by the driver, of an upstream that may hold annotations.
type Annotator interface {
	// Annotations returns nil if there are none, as for a name that is free.
	Annotations(ctx context.Context, id model.Ident) (*model.Annotations, error)
}

// AnnotationsOf returns what a RegisterRequest needs to give a table or view back all that its upstream holds, or nil.
func AnnotationsOf(ctx context.Context, backend Backend, id model.Ident) (*model.Annotations, error) {
	if annotator, ok := backend.Surveyor(OpenGate).(Annotator); ok {
		return annotator.Annotations(ctx, id)
	}
	return nil, nil
}
