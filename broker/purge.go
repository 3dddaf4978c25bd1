package broker

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/backends/registry"
	"icebroker/broker/jobs"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// purgePatience is how long a purge that keeps failing is tried.
const purgePatience = 7 * 24 * time.Hour

// purgeJob deletes the files that a dropped table's last metadata refers to, within the table's own locations.
type purgeJob struct {
	MetadataLocation string   `json:"metadata-location"`
	Locations        []string `json:"locations"`
	DroppedMS        int64    `json:"dropped-ms"`
}

func (t *Target) purge(ctx context.Context) error {
	capabilities, err := t.Backend.Capabilities(ctx)
	if err != nil {
		return err
	}
	summary, err := summarize(ctx, t.Backend, model.KindTable, t.On.Ident())
	if err != nil {
		return err
	}
	if keepsFiles(summary.Summary) {
		return t.vacate(ctx, nil, func(ctx context.Context) error { return t.Backend.Drop(ctx, model.KindTable, t.On.Ident(), false) })
	}
	if err := t.vetReported(ctx, summary); err != nil {
		return err
	}
	if capabilities.Purges {
		return t.vacate(ctx, nil, func(ctx context.Context) error { return t.Backend.Drop(ctx, model.KindTable, t.On.Ident(), true) })
	}
	claims, err := t.book().Named(ctx, t.Settings().ID, t.On.Ident())
	if err != nil {
		return err
	}
	job := purgeJob{DroppedMS: time.Now().UnixMilli()}
	for _, claim := range claims {
		if claim.UUID == summary.UUID {
			job.Locations = append(job.Locations, claim.Spelling)
		}
	}
	// The job is stored after the drop: a crash between the two leaves files behind, never a table without them.
	last, err := t.unregister(ctx)
	if err != nil {
		return err
	}
	if final, err := last.Summary(); err != nil || final.UUID != summary.UUID || keepsFiles(final) {
		return err
	}
	job.MetadataLocation = last.MetadataLocation
	if err := t.broker.jobs.Add(context.WithoutCancel(ctx), t.broker.purges, rand.Text(), jobs.Job{Realm: t.Realm(), CatalogID: t.Settings().ID}, job); err != nil {
		return fault.Internal.Wrap(err, "Table %s is dropped, but its files may not be deleted, because the store failed", t.On.Ident())
	}
	return nil
}

// keepsFiles reads gc.enabled as Iceberg Java does: anything but "true" is false.
func keepsFiles(summary metadata.Summary) bool {
	value, set := summary.Properties["gc.enabled"]
	return set && !strings.EqualFold(value, "true")
}

func (b *Broker) runPurge(ctx context.Context, queued *jobs.Job) error {
	var job purgeJob
	if err := json.Unmarshal(queued.Details, &job); err != nil {
		return err
	}
	return b.asSystem(ctx, queued.Realm, "DELETE_FILES", job.MetadataLocation, func(s *Session) error {
		err := s.deleteFiles(ctx, queued.CatalogID, &job)
		if err != nil && ctx.Err() == nil && time.Since(time.UnixMilli(job.DroppedMS)) > purgePatience {
			return fault.Unprocessable.Wrap(err, "The purge of %s has kept failing, and leaves files behind", job.MetadataLocation)
		}
		return err
	})
}

func (s *Session) deleteFiles(ctx context.Context, catalogID string, job *purgeJob) error {
	catalog, err := s.broker.openByID(ctx, s.Realm(), catalogID)
	if catalog == nil {
		return err
	}
	own, err := location.ParseSet(job.Locations...)
	if err != nil {
		return err
	}
	document, err := readMetadata(ctx, catalog, job.MetadataLocation)
	if fault.IsAbsent(err) {
		return nil // it is deleted last
	}
	if err != nil {
		return err
	}
	isForeign := func(text string) bool {
		place, err := location.Parse(text)
		return err != nil || !own.Contains(place)
	}
	read := func(ctx context.Context, text string) ([]byte, error) {
		if isForeign(text) {
			return nil, fault.NotFound.New("File %s is not the table's", text)
		}
		return catalog.Files.Read(ctx, text)
	}
	return metadata.WalkFiles(ctx, document, job.MetadataLocation, read, func(files []string) error {
		// Someone may have registered the table again, or put another in its place.
		for _, place := range own {
			if err := s.broker.book(s.Realm()).CheckFree(ctx, place, nil); err != nil {
				return err
			}
		}
		return catalog.Files.Delete(ctx, slices.DeleteFunc(slices.Clone(files), isForeign)...)
	})
}

func readMetadata(ctx context.Context, catalog *registry.Catalog, location string) ([]byte, error) {
	file, err := catalog.Files.Read(ctx, location)
	if err != nil {
		return nil, err
	}
	return metadata.Decode(file)
}
