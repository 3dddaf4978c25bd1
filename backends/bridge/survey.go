package bridge

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

// Surveyable is a Driver with a better way to be surveyed than by reading each pointer that it lists.
type Surveyable interface {
	Driver
	Records(gate backends.Gate) backends.Records
}

// Sighting describes what the pointer holds, with the directories that the driver's record names. A foreign table is
// sighted only if it has some.
func (p Pointer) Sighting(id model.Ident, directories ...string) model.Sighting {
	sighting := model.Sighting{Ident: id, Kind: p.Kind, MetadataLocation: p.MetadataLocation, Directories: directories}
	switch {
	case p.Kind == "" || p.Kind == KindForeign && len(directories) == 0:
		return model.Sighting{Ident: id}
	case p.Kind == KindForeign:
		sighting.Kind, sighting.MetadataLocation = model.KindGenericTable, ""
	case p.cacheKeyMayBeReused():
		return sighting
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", p.Kind, p.MetadataLocation, p.Stamp, directories))
	sighting.Fingerprint = base64.RawURLEncoding.EncodeToString(digest[:18])
	return sighting
}

// PointerRecords surveys a catalog by reading each pointer that it lists.
type PointerRecords struct {
	backends.NoLog
	Gate   backends.Gate
	Lister backends.ObjectLister
	Read   func(context.Context, model.Ident) (Pointer, error)
}

// Survey implements backends.Records.
func (r PointerRecords) Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error] {
	return func(yield func(model.Sighting, error) bool) {
		for sighting, err := range backends.SurveyByListing(ctx, r.Gate, r.Lister, namespace) {
			if err == nil {
				sighting, err = r.Sight(ctx, sighting.Ident)
			}
			if err != nil {
				yield(model.Sighting{}, err)
				return
			}
			if sighting.Kind != "" && !yield(sighting, nil) {
				return
			}
		}
	}
}

// Sight implements backends.Records.
func (r PointerRecords) Sight(ctx context.Context, id model.Ident) (model.Sighting, error) {
	pointer, err := backends.Through(ctx, r.Gate, func(ctx context.Context) (Pointer, error) { return r.Read(ctx, id) })
	return pointer.Sighting(id), err
}

func (b *bridge) Surveyor(gate backends.Gate) backends.Surveyor {
	return surveyor{RecordsOf(b.driver, gate), b, gate}
}

// RecordsOf surveys a driver in the best way that it has.
func RecordsOf(driver Driver, gate backends.Gate) backends.Records {
	if surveyable, ok := driver.(Surveyable); ok {
		return surveyable.Records(gate)
	}
	return PointerRecords{Gate: gate, Lister: driver, Read: driver.Read}
}

type surveyor struct {
	backends.Records
	bridge *bridge
	gate   backends.Gate
}

func (s surveyor) Examine(ctx context.Context, sighting model.Sighting, known string) (*backends.Object, string, error) {
	if sighting.Kind == model.KindGenericTable || known != "" && sighting.Fingerprint == known {
		return nil, sighting.Fingerprint, nil
	}
	for {
		current, err := backends.Through(ctx, s.gate, func(ctx context.Context) (*file, error) {
			return s.bridge.fetchUncached(ctx, sighting.MetadataLocation)
		})
		if err == nil {
			return changedSince(known, sighting.Fingerprint, current.object)
		}
		if !errors.Is(err, fault.NotFound) {
			return nil, "", err
		}
		newer, err := s.Sight(ctx, sighting.Ident) // later commits may have deleted the file
		switch {
		case err != nil:
			return nil, "", err
		case newer.Kind != sighting.Kind:
			return nil, "", model.Missing(sighting.Kind, sighting.Ident)
		case newer.MetadataLocation == sighting.MetadataLocation:
			return nil, "", missingFile(sighting.Ident, sighting.MetadataLocation)
		}
		sighting = newer
	}
}

// Annotations implements backends.Annotator.
func (s surveyor) Annotations(ctx context.Context, id model.Ident) (*model.Annotations, error) {
	annotator, ok := s.bridge.driver.(backends.Annotator)
	if !ok {
		return nil, nil
	}
	return backends.Through(ctx, s.gate, func(ctx context.Context) (*model.Annotations, error) { return annotator.Annotations(ctx, id) })
}

// changedSince leaves out an object that is known. The file's content stands in for a fingerprint that the record lacks.
func changedSince(known, fingerprint string, object *backends.Object) (*backends.Object, string, error) {
	if fingerprint == "" {
		fingerprint = object.ETag
	}
	if fingerprint == known {
		object = nil
	}
	return object, fingerprint, nil
}
