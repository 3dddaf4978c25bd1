package trash

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-json-experiment/json"

	"icebroker/backends"
	"icebroker/backends/registry"
	"icebroker/broker/jobs"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store"
	"icebroker/policy"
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

// Erase ends the keeping of what was dropped as the request's object, and has a table's files deleted.
func (b *Bin) Erase(ctx context.Context, r Request, op *policy.Operation, uuid string) error {
	t, err := b.find(ctx, r, r.On, uuid)
	if err == nil {
		_, err = r.Caller.AsIfBound(r.On, t.Kept.Bound).Authorize(ctx, op, r.On)
	}
	if err != nil {
		return err
	}
	deletes := t.Kind == model.KindTable
	if deletes && len(r.Catalog.Storages()) == 0 {
		return fault.BadRequest.New("Catalog %s has no storage settings, so the broker cannot delete files; undrop the table, and drop it with a purge", r.Catalog.Name)
	}
	return b.erase(ctx, r.Catalog, t, time.Now(), deletes)
}

func (b *Bin) erase(ctx context.Context, c *locations.Catalog, t *locations.Table, now time.Time, deletes bool) error {
	drop := t.Kept.DroppedMS
	t, err := b.Inventory.ChangeKept(ctx, t, func(kept *locations.Kept) (*locations.Kept, error) {
		switch {
		case kept == nil || kept.DroppedMS != drop:
			return nil, notKept(t.Ident)
		case kept.RestoringAs != nil && now.Sub(time.UnixMilli(kept.RestoringMS)) <= model.ChangeDeadline:
			return nil, beingRestored(t.Ident)
		case !deletes && !kept.Erased:
			return nil, nil
		}
		kept.Erased = true
		return kept, nil
	})
	if err != nil || t.Kept == nil {
		return err
	}
	return b.finishErasing(ctx, c, t)
}

func (b *Bin) finishErasing(ctx context.Context, c *locations.Catalog, t *locations.Table) error {
	deletion := t.Deletion(c.Definition, t.Kept.MetadataLocation)
	deletion.UUID = t.UUID
	if err := b.queue(ctx, c, deletion); err != nil {
		return err
	}
	_, err := b.Inventory.ChangeKept(ctx, t, func(kept *locations.Kept) (*locations.Kept, error) {
		if kept != nil && kept.Erased {
			return nil, nil
		}
		return kept, nil
	})
	return err
}

// Discard queues the deletion of the metadata files that a commit has made obsolete.
func (b *Bin) Discard(ctx context.Context, c *locations.Catalog, kind model.Kind, id model.Ident, committed *backends.Object, obsolete []string) error {
	state, err := registry.StateOf(kind, id, committed)
	if err != nil {
		return err
	}
	deletion, err := b.Inventory.PlanDeletion(ctx, c, state, true)
	if err != nil {
		return err
	}
	deletion.Obsolete = obsolete
	return b.queue(ctx, c, deletion)
}

func (b *Bin) queue(ctx context.Context, c *locations.Catalog, deletion locations.Deletion) error {
	deletion.DroppedMS = time.Now().UnixMilli()
	job := purgeJob{Deletion: deletion, Catalog: b.Keys.Seal(purgeSeal, settings.Encode(c.Catalog))}
	return b.Jobs.Add(context.WithoutCancel(ctx), b.purges, rand.Text(), jobs.Job{Realm: c.Realm, CatalogID: c.ID}, job)
}

func (b *Bin) runPurge(ctx context.Context, queued *jobs.Job) error {
	var job purgeJob
	if err := json.Unmarshal(queued.Details, &job); err != nil {
		return err
	}
	var kept int
	err := b.Audit(ctx, queued.Realm, "DELETE_FILES", job.MetadataLocation, func() (err error) {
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
	return b.Audit(ctx, queued.Realm, "KEEP_FILES", fmt.Sprintf("%d of %s", kept, job.MetadataLocation), func() error { return nil })
}

func (b *Bin) deleteFiles(ctx context.Context, queued *jobs.Job, job *purgeJob) (kept int, _ error) {
	catalog, err := b.Open(ctx, queued.Realm, queued.CatalogID)
	if catalog != nil {
		return b.Inventory.Delete(ctx, catalog.Inventoried, job.Deletion)
	}
	if err != nil {
		return 0, err
	}
	var definition model.Catalog
	plain, err := b.Keys.Open(purgeSeal, job.Catalog)
	if err == nil {
		err = json.Unmarshal(plain, &definition)
	}
	if err != nil {
		return 0, fault.Unprocessable.Wrap(err, "The catalog has been deleted, so the purge of %s leaves files behind", job.MetadataLocation)
	}
	if catalog, err = b.Catalogs.Reopen(queued.Realm, &definition); err != nil {
		return 0, err
	}
	defer catalog.Close()
	if kept, err = b.Inventory.WithDeleted(catalog.Inventoried).Delete(ctx, catalog.Inventoried, job.Deletion); err != nil {
		return kept, err
	}
	return kept, store.DeleteOwned(ctx, b.Inventory.Store, definition.ID)
}
