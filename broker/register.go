package broker

import (
	"context"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/policy"
	"icebroker/policy/locations"
)

// Register adopts an existing metadata file as a table or view.
func (s *Session) Register(ctx context.Context, on model.Securable, metadataLocation string, overwrite bool, access Delegation) (*Loaded, error) {
	op := operationsOn[on.Kind].register
	if overwrite {
		op = policy.OverwriteTable
	}
	return Dispatch(ctx, s, op, on, func(t *Target) (*Loaded, error) {
		request := backends.RegisterRequest{MetadataLocation: metadataLocation, Overwrite: overwrite}
		var err error
		if request.Relay, request.Mechanism, err = t.relayToNew(ctx, access, metadataLocation, false); err != nil {
			return nil, err
		}
		object, err := t.register(ctx, request, access)
		if err != nil && !overwrite {
			err = t.clashFirst(ctx, err)
		}
		if err != nil {
			return nil, err
		}
		t.learn(ctx, object)
		return t.deliverChanged(ctx, object, access, request.Relay)
	})
}

// register checks the file's location before reading it, and the locations that it names after.
func (t *Target) register(ctx context.Context, request backends.RegisterRequest, access Delegation) (*backends.Object, error) {
	if _, err := locations.CheckAllowed(t.Settings(), t.On.Namespace, request.MetadataLocation); err != nil {
		return nil, err
	}
	if len(t.Settings().AllowedLocations(t.On.Namespace)) == 0 {
		return t.Backend.Register(ctx, t.On.Kind, t.On.Ident(), request)
	}
	file, err := t.Files.Read(ctx, request.MetadataLocation)
	if fault.IsAbsent(err) {
		return nil, fault.BadRequest.Wrap(err, "Metadata file %s does not exist", request.MetadataLocation)
	}
	if err != nil {
		return nil, err
	}
	var summary metadata.Summary
	if request.Metadata, err = metadata.Decode(file); err == nil {
		summary, err = metadata.Summarize(request.Metadata)
	}
	if err != nil {
		return nil, fault.BadRequest.Wrap(err, "File %s is not Iceberg metadata", request.MetadataLocation)
	}
	p := placement{uuid: summary.UUID, named: summary.Locations()}
	if request.Overwrite {
		if existing, err := summarize(ctx, t.Backend, t.On.Kind, t.On.Ident()); err == nil {
			p.existing = &existing
		} else if fault.OutcomeOf(err) == fault.Transient {
			return nil, err
		} else if !fault.IsAbsent(err) {
			// Its metadata is lost, and this repairs it: what the book has under this name and UUID is its own.
			p.existing = &reported{Summary: metadata.Summary{UUID: summary.UUID}}
		}
	}
	return t.placed(ctx, p, func() (*backends.Object, error) {
		if err := t.checkAccess(ctx, access, summary.Location, p.named, false); err != nil {
			return nil, err
		}
		return t.Backend.Register(ctx, t.On.Kind, t.On.Ident(), request)
	})
}
