package broker

import (
	"context"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/memory"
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
		return t.deliverChanged(ctx, object, access, request.Relay)
	})
}

// register checks the file's location before reading it, and the locations that it names after.
func (t *Target) register(ctx context.Context, request backends.RegisterRequest, access Delegation) (*backends.Object, error) {
	if _, err := locations.CheckAllowed(t.Settings(), t.On.Namespace, request.MetadataLocation); err != nil {
		return nil, err
	}
	choice := locations.Choice{File: request.MetadataLocation}
	var err error
	if len(t.Settings().AllowedLocations(t.On.Namespace)) > 0 {
		var summary metadata.Summary
		if request.Metadata, summary, err = t.readRegistered(ctx, request.MetadataLocation); err != nil {
			return nil, err
		}
		choice.UUID, choice.Location, choice.DataPaths = summary.UUID, summary.Location, metadata.PropertyLocations(summary.Properties)
	}
	if request.Overwrite {
		if choice.Existing, err = t.State(ctx); err != nil && fault.OutcomeOf(err) == fault.Transient {
			return nil, err
		} else if err != nil && !fault.IsAbsent(err) {
			// Its metadata is lost, and this repairs it: what the inventory has under this name and UUID is its own.
			choice.Existing = &locations.State{Summary: metadata.Summary{UUID: choice.UUID}}
		}
	}
	reserved, err := t.reserve(ctx, choice)
	if err != nil {
		return nil, err
	}
	var object *backends.Object
	if err = t.checkAccess(ctx, access, choice.Location, reserved.Table, false); err == nil {
		object, err = t.Backend.Register(ctx, t.On.Kind, t.On.Ident(), request)
	}
	if t.finishCreating(ctx, reserved, object, err); err == nil {
		t.warnOfInventory(ctx, t.broker.inventory.Reclaimed(context.WithoutCancel(ctx), object.MetadataLocation, object.Metadata))
	}
	return object, err
}

func (t *Target) readRegistered(ctx context.Context, file string) (document []byte, summary metadata.Summary, err error) {
	if document, err = t.Files.Read(ctx, file); fault.IsAbsent(err) {
		return nil, summary, fault.BadRequest.Wrap(err, "Metadata file %s does not exist", file)
	} else if err != nil {
		return nil, summary, err
	}
	if document, err = metadata.Decode(document); err == nil {
		summary, err = metadata.InRoom(document, metadata.Summarize)
	}
	if memory.IsShort(err) {
		return nil, summary, err
	} else if err != nil {
		return nil, summary, fault.BadRequest.Wrap(err, "File %s is not Iceberg metadata", file)
	}
	return document, summary, nil
}
