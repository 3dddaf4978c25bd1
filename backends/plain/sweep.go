package plain

import (
	"context"
	"errors"
	"time"

	"icebroker/internal/storage"
	"icebroker/internal/store"
)

const (
	// retention is how long a replaced snapshot's files stay, at least, for the queries that are reading them.
	retention = 24 * time.Hour
	// buildMargin is longer than a build, with room for the storage's clock.
	buildMargin = 2 * deriveTimeout
)

// checkpoint is a table's snapshot at some time. An older file that this snapshot does not use was never given out after it.
type checkpoint struct {
	AtMS     int64   `json:"at-ms"`
	Metadata fileRef `json:"metadata,omitzero"`
	Index    fileRef `json:"index,omitzero"`
}

// Sweep deletes the derived files that no query can need by a given time, and forgets the tables that are gone.
func (t *Tables) Sweep(ctx context.Context, now time.Time) (failures error) {
	for stored, err := range store.Each(ctx, t.store, store.Range{Scope: t.scope()}) {
		if err != nil {
			return errors.Join(failures, err)
		}
		r, err := decodeRecord(stored)
		if err == nil && now.Sub(time.UnixMilli(r.Checkpoint.AtMS)) > retention+time.Duration(t.catalog.PlainTables.MaxAge) {
			err = t.sweepTable(ctx, r, now)
		}
		if !errors.Is(err, store.ErrConflict) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (t *Tables) sweepTable(ctx context.Context, r *record, now time.Time) error {
	entry, err := t.entry(ctx, r.Ident)
	if unlessAbsent(err) != nil {
		return err
	}
	isGone := err != nil || t.uuidOf(r.Ident, entry) != r.uuid
	left, err := t.deleteUnused(ctx, r)
	if err != nil {
		return err
	}
	if isGone && left == 0 {
		_, err := t.store.Apply(ctx, store.Batch{Writes: []store.Write{{Action: store.Delete, Key: store.Key{Scope: t.scope(), Name: r.uuid}, Expect: r.version}}})
		return err
	}
	if isGone { // if it is renamed back, it gets new files
		r.Digest, r.Definition, r.Metadata, r.Index = "", "", fileRef{}, fileRef{}
	}
	r.Checkpoint = checkpoint{AtMS: now.UnixMilli(), Metadata: r.Metadata, Index: r.Index}
	return t.putRecord(ctx, r)
}

// deleteUnused returns how many of the table's derived files are left.
func (t *Tables) deleteUnused(ctx context.Context, r *record) (left int, _ error) {
	var files index
	cutoff := time.UnixMilli(r.Checkpoint.AtMS).Add(-buildMargin)
	if r.Checkpoint.Index.Path != "" {
		if err := t.readPacked(ctx, r.Checkpoint.Index, &files); unlessAbsent(err) != nil {
			return 0, err
		} else if err != nil {
			cutoff = time.Time{} // nothing says which files it used
		}
	}
	used := map[string]bool{r.Checkpoint.Metadata.Path: true, r.Checkpoint.Index.Path: true, files.ManifestList.Path: true}
	for _, m := range files.Manifests {
		used[m.Path], used[m.Notes.Path] = true, true
	}
	directory := t.directoryOf(r.uuid)
	var unused []string
	err := t.files.Walk(ctx, directory, func(file storage.Entry) bool {
		if path := directory + "/" + file.Name; file.Modified.Before(cutoff) && !used[path] {
			unused = append(unused, path)
		} else {
			left++
		}
		return true
	})
	if err != nil {
		return 0, err
	}
	return left, t.files.Delete(ctx, unused...)
}
