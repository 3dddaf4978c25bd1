package bridge

import (
	"context"
	"time"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

func (b *bridge) Create(ctx context.Context, kind model.Kind, id model.Ident, request backends.CreateRequest) (*backends.Object, error) {
	doc, err := b.newDocument(ctx, kind, id, request)
	if err != nil {
		return nil, err
	}
	if request.Stage {
		return b.stage(ctx, kind, id, doc)
	}
	var created plannedSwap
	err = b.inTurn(ctx, func() error {
		if err := b.checkFree(ctx, kind, id); err != nil {
			return err
		}
		created = b.planSwap(kind, id, Pointer{}, nil, doc)
		return b.publish(ctx, created)
	}, id)
	if err != nil {
		return nil, err
	}
	return created.result.object, nil
}

func (b *bridge) newDocument(ctx context.Context, kind model.Kind, id model.Ident, request backends.CreateRequest) (*metadata.Document, error) {
	create, err := metadata.ParseCreate(request.Body)
	if err != nil {
		return nil, err
	}
	create.UUID = request.UUID
	if request.Location == "" {
		if request.Location, err = b.NewLocation(ctx, id); err != nil {
			return nil, err
		}
	}
	if kind == model.KindView {
		return metadata.NewView(create, request.Location, time.Now())
	}
	return metadata.NewTable(create, request.Location, time.Now())
}

func (b *bridge) stage(ctx context.Context, kind model.Kind, id model.Ident, doc *metadata.Document) (*backends.Object, error) {
	if err := b.checkFree(ctx, kind, id); err != nil {
		return nil, err
	}
	if _, err := b.driver.LoadNamespace(ctx, id.Namespace); err != nil {
		return nil, err
	}
	return fileOf("", doc).object, nil
}

func (b *bridge) checkFree(ctx context.Context, kind model.Kind, id model.Ident) error {
	holder, err := b.driver.Read(ctx, id)
	if err == nil && holder.Kind != "" {
		return model.Taken(kind, holder.Kind, id)
	}
	return err
}

func (b *bridge) Register(ctx context.Context, kind model.Kind, id model.Ident, request backends.RegisterRequest) (*backends.Object, error) {
	doc, err := b.parseRegistered(ctx, kind, request)
	if err != nil {
		return nil, err
	}
	result := fileOf(request.MetadataLocation, doc)
	err = b.inTurn(ctx, func() error {
		base, err := b.driver.Read(ctx, id)
		if err != nil {
			return err
		}
		if base.Kind != "" && (base.Kind != kind || !request.Overwrite) {
			return model.Taken(kind, base.Kind, id)
		}
		swap := Swap{Ident: id, Kind: kind, Base: base, MetadataLocation: request.MetadataLocation, Registers: true, Old: b.documentIfReadable(ctx, base), New: doc}
		if base.Kind == "" {
			swap.Annotations = request.Annotations
		}
		return b.publish(ctx, plannedSwap{Swap: swap, result: result})
	}, id)
	if err != nil {
		return nil, err
	}
	return result.object, nil
}

// parseRegistered parses the file to register. It prefers the bytes that the caller has vetted to reading it again.
func (b *bridge) parseRegistered(ctx context.Context, kind model.Kind, request backends.RegisterRequest) (*metadata.Document, error) {
	json := request.Metadata
	if json == nil {
		stored, err := b.files.Read(ctx, request.MetadataLocation)
		if err != nil {
			return nil, err
		}
		if json, err = metadata.Decode(stored); err != nil {
			return nil, err
		}
	}
	doc, err := metadata.InRoom(json, metadata.Parse)
	if err == nil && doc.IsView() != (kind == model.KindView) {
		return nil, fault.IllegalArgument.New("Cannot register %s: it is not the metadata of a %s", request.MetadataLocation, kind)
	}
	return doc, err
}

// documentIfReadable returns nil for a broken file, since registering over it is how a table is repaired.
func (b *bridge) documentIfReadable(ctx context.Context, pointer Pointer) *metadata.Document {
	if pointer.Kind == "" {
		return nil
	}
	stored, err := b.fetch(ctx, pointer)
	if err != nil {
		return nil
	}
	doc, _ := stored.document()
	return doc
}

func (b *bridge) Rename(ctx context.Context, kind model.Kind, from, to model.Ident) error {
	return b.inTurn(ctx, func() error {
		base, err := b.readPointer(ctx, kind, from)
		if err != nil {
			return err
		}
		switch holder, err := b.driver.Read(ctx, to); {
		case err != nil:
			return err
		case holder.Kind != "":
			return backends.DestinationTakenError{From: from, To: to, Holder: holder.Kind}
		}
		return findOutcome(ctx, b.driver.Rename(ctx, from, to, base), func(ctx context.Context) bool {
			moved, _ := b.isSwapApplied(ctx, Swap{Ident: to, Kind: kind, MetadataLocation: base.MetadataLocation})
			return moved
		})
	}, from, to)
}

// Drop reads no file, so it also works on a broken table.
func (b *bridge) Drop(ctx context.Context, kind model.Kind, id model.Ident, purge bool) error {
	drop := b.driver.Drop
	if pathBased, ok := b.driver.(PathBased); ok && purge {
		drop = pathBased.Purge
	}
	return b.inTurn(ctx, func() error {
		base, err := b.readPointer(ctx, kind, id)
		if err == nil {
			err = backends.BeforeDrop(ctx, base.MetadataLocation)
		}
		if err != nil {
			return err
		}
		return b.finishDrop(ctx, id, base, drop(ctx, id, base))
	}, id)
}

func (b *bridge) Unregister(ctx context.Context, id model.Ident) (*backends.Object, error) {
	if _, ok := b.driver.(PathBased); ok {
		return nil, fault.Unsupported.New("This catalog cannot forget a table and leave its files where they are")
	}
	var last *file
	err := b.inTurn(ctx, func() error {
		base, current, err := b.readExisting(ctx, model.KindTable, id)
		if err != nil {
			return err
		}
		last = current
		return b.finishDrop(ctx, id, base, b.driver.Drop(ctx, id, base))
	}, id)
	if err != nil {
		return nil, err
	}
	return last.object, nil
}

// finishDrop takes the driver's result for a drop, finds its outcome, and forgets what was kept about the name.
func (b *bridge) finishDrop(ctx context.Context, id model.Ident, base Pointer, err error) error {
	err = findOutcome(ctx, err, func(ctx context.Context) bool {
		holder, err := b.driver.Read(ctx, id)
		return err == nil && holder.Kind == ""
	})
	if err == nil {
		b.cache.Forget(b.cacheKey(base))
	}
	return err
}
