package rest

import (
	"context"
	"iter"
	"net/http"
	"strings"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/model"
)

func (b *backend) Surveyor(gate backends.Gate) backends.Surveyor {
	return surveyor{backend: b, gate: gate}
}

// surveyor learns only names from listings, and the rest from conditional loads.
type surveyor struct {
	backends.NoLog
	backend *backend
	gate    backends.Gate
}

func (s surveyor) Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error] {
	return backends.SurveyByListing(ctx, s.gate, s.backend, namespace)
}

func (s surveyor) Sight(ctx context.Context, id model.Ident) (model.Sighting, error) {
	for _, kind := range []model.Kind{model.KindTable, model.KindView} {
		err := s.gate(ctx, func(ctx context.Context) error {
			_, _, err := s.backend.sendRead(ctx, loadOperation(kind, id, backends.LoadOptions{RefsOnly: true}))
			return err
		})
		if !fault.IsAbsent(err) {
			return model.Sighting{Ident: id, Kind: kind}, err
		}
	}
	return model.Sighting{Ident: id}, nil
}

// Examine's fingerprint is our digest of the reply, a space, and the upstream's ETag if it sends one.
func (s surveyor) Examine(ctx context.Context, sighting model.Sighting, known string) (object *backends.Object, fingerprint string, err error) {
	op := loadOperation(sighting.Kind, sighting.Ident, backends.LoadOptions{})
	_, etag, _ := strings.Cut(known, " ")
	op.cached = &cachedLoad{etag: etag}
	err = s.gate(ctx, func(ctx context.Context) error {
		reply, config, err := s.backend.sendRead(ctx, op)
		if err != nil {
			return err
		}
		if fingerprint = known; reply.status == http.StatusNotModified {
			return nil
		}
		if object, err = s.backend.parseObject(op, reply, config); err == nil {
			fingerprint = object.ETag + " " + reply.etag
		}
		return err
	})
	switch {
	case err != nil:
		return nil, "", err
	case fingerprint == known:
		return nil, known, nil
	}
	return object, fingerprint, nil
}
