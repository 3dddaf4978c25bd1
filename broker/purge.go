package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/jobs"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store"
	"icebroker/policy/locations"
)

const (
	// purgePatience is how long a purge that keeps failing is tried.
	purgePatience = 7 * 24 * time.Hour
	purgeSeal     = "purge"
)

// purgeJob deletes files that a table has let go of.
type purgeJob struct {
	locations.Deletion `json:",embed"`
	// Catalog is the sealed definition, with which the job can finish after its catalog has been deleted.
	Catalog []byte `json:"catalog,omitempty"`
}

func (t *Target) purge(ctx context.Context) error {
	capabilities, err := t.Backend.Capabilities(ctx)
	if err != nil {
		return err
	}
	state, err := t.State(ctx)
	if err != nil {
		return err
	}
	if keepsFiles(state.Summary) {
		return t.drop(ctx, false)
	}
	if capabilities.Purges {
		if alone, err := t.broker.inventory.IsAlone(ctx, t.Inventoried, state); err != nil {
			return err
		} else if alone {
			return t.drop(ctx, true)
		}
	}
	deletion, err := t.broker.inventory.PlanDeletion(ctx, t.Inventoried, state, false)
	if err != nil {
		return err
	}
	// The job is stored after the drop: a crash between the two leaves files behind, never a table without them.
	if capabilities.Purges {
		err = t.drop(ctx, false)
	} else if last, failure := t.unregister(ctx); failure != nil {
		return failure
	} else if final, err := last.Summary(); err != nil || final.UUID != state.UUID || keepsFiles(final) {
		return err
	} else {
		deletion.MetadataLocation = last.MetadataLocation
	}
	if err != nil {
		return err
	}
	if err := t.queueDeletion(ctx, deletion); err != nil {
		return fault.Internal.Wrap(err, "Table %s is dropped, but its files may not be deleted, because the store failed", t.On.Ident())
	}
	return nil
}

// keepsFiles reads gc.enabled as Iceberg Java does: anything but "true" is false.
func keepsFiles(summary metadata.Summary) bool {
	value, set := summary.Properties["gc.enabled"]
	return set && !strings.EqualFold(value, "true")
}

// discard queues the deletion of the metadata files that a commit has made obsolete.
func (t *Target) discard(ctx context.Context, id model.Ident, committed *backends.Object, obsolete []string) {
	state, err := registry.StateOf(t.On.Kind, id, committed)
	var deletion locations.Deletion
	if err == nil {
		deletion, err = t.broker.inventory.PlanDeletion(ctx, t.Inventoried, state, true)
	}
	if deletion.Obsolete = obsolete; err == nil {
		err = t.queueDeletion(ctx, deletion)
	}
	if err != nil {
		slog.WarnContext(ctx, "old metadata files are left behind", "request-id", t.request.ID, "table", id.String(), "error", err)
	}
}

func (t *Target) queueDeletion(ctx context.Context, deletion locations.Deletion) error {
	deletion.DroppedMS = time.Now().UnixMilli()
	job := purgeJob{Deletion: deletion, Catalog: t.broker.keys.Seal(purgeSeal, settings.Encode(t.Settings()))}
	return t.broker.jobs.Add(context.WithoutCancel(ctx), t.broker.purges, rand.Text(), jobs.Job{Realm: t.Realm(), CatalogID: t.Settings().ID}, job)
}

func (b *Broker) runPurge(ctx context.Context, queued *jobs.Job) error {
	var job purgeJob
	if err := json.Unmarshal(queued.Details, &job); err != nil {
		return err
	}
	var kept int
	err := b.asSystem(ctx, queued.Realm, "DELETE_FILES", job.MetadataLocation, func(*Session) (err error) {
		kept, err = b.deleteFiles(ctx, queued, &job)
		if err != nil && ctx.Err() == nil && time.Since(time.UnixMilli(job.DroppedMS)) > purgePatience {
			return fault.Unprocessable.Wrap(err, "The purge of %s has kept failing, and leaves files behind", job.MetadataLocation)
		}
		return err
	})
	if err != nil || kept == 0 {
		return err
	}
	slog.InfoContext(ctx, "files were kept, because they are outside the table's own places or another table may need them", "metadata", job.MetadataLocation, "kept", kept)
	return b.asSystem(ctx, queued.Realm, "KEEP_FILES", fmt.Sprintf("%d of %s", kept, job.MetadataLocation), func(*Session) error { return nil })
}

func (b *Broker) deleteFiles(ctx context.Context, queued *jobs.Job, job *purgeJob) (kept int, _ error) {
	catalog, err := b.openByID(ctx, queued.Realm, queued.CatalogID)
	if catalog != nil {
		return b.inventory.Delete(ctx, catalog.Inventoried, job.Deletion)
	}
	if err != nil {
		return 0, err
	}
	var definition model.Catalog
	plain, err := b.keys.Open(purgeSeal, job.Catalog)
	if err == nil {
		err = json.Unmarshal(plain, &definition)
	}
	if err != nil {
		return 0, fault.Unprocessable.Wrap(err, "The catalog has been deleted, so the purge of %s leaves files behind", job.MetadataLocation)
	}
	if catalog, err = b.catalogs.Reopen(queued.Realm, &definition); err != nil {
		return 0, err
	}
	defer catalog.Close()
	if kept, err = b.inventory.WithDeleted(catalog.Inventoried).Delete(ctx, catalog.Inventoried, job.Deletion); err != nil {
		return kept, err
	}
	return kept, store.DeleteOwned(ctx, b.store, definition.ID)
}
