package plain

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

// record is what the store holds of one table, under its UUID. Replicas agree by replacing it only if it has not changed.
type record struct {
	Ident    model.Ident `json:"ident"`
	FieldIDs fieldIDs    `json:"field-ids"`
	// Sequence counts the table's snapshots. Definition is a digest, and SchemaID the sequence at which it last changed.
	Sequence   int64  `json:"sequence"`
	Definition string `json:"definition,omitempty"`
	SchemaID   int    `json:"schema-id"`
	// Digest stands for the definition and the files as they were last seen. They were either served with Metadata, or
	// refused for a Reason.
	Digest   string  `json:"digest,omitempty"`
	Reason   string  `json:"reason,omitempty"`
	Metadata fileRef `json:"metadata,omitzero"`
	Index    fileRef `json:"index,omitzero"`
	// Checkpoint is the sweep's.
	Checkpoint checkpoint `json:"checkpoint,omitzero"`

	uuid    string
	version store.Version
}

// index is a file that lists all the others of one snapshot.
type index struct {
	ManifestList fileRef    `json:"manifest-list"`
	Manifests    []manifest `json:"manifests"`
	Shapes       [][]field  `json:"shapes"`
}

// rememberedFooter is an entry of the file beside a manifest.
type rememberedFooter struct {
	File   dataFile `json:"file"`
	Footer *footer  `json:"footer"`
}

// fileRef names a derived file with its checksum, so that nothing is built on a file that someone has changed.
type fileRef struct {
	Path string `json:"path"`
	Sum  string `json:"sum"`
}

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func (t *Tables) scope() string { return t.catalog.ID + "/plain" }

func (t *Tables) uuidOf(id model.Ident, entry *Entry) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%q %q %d", t.catalog.ID, id.Key(), entry.Created)).String()
}

// getRecord returns a new record if there is none.
func (t *Tables) getRecord(ctx context.Context, id model.Ident, tableUUID string) (*record, error) {
	stored, err := t.store.Get(ctx, store.Key{Scope: t.scope(), Name: tableUUID})
	if err != nil || stored.Version == store.Absent {
		return &record{Ident: id, FieldIDs: fieldIDs{}, uuid: tableUUID}, err
	}
	return decodeRecord(stored)
}

func decodeRecord(stored store.Record) (*record, error) {
	r := &record{uuid: stored.Name, version: stored.Version}
	return r, json.Unmarshal(stored.Value, r)
}

func (t *Tables) putRecord(ctx context.Context, r *record) error {
	value, err := json.Marshal(r)
	if err == nil {
		write := store.Write{Key: store.Key{Scope: t.scope(), Name: r.uuid}, Expect: r.version, Value: value}
		r.version, err = t.store.Apply(ctx, store.Batch{Writes: []store.Write{write}})
	}
	if fault.Is(err, fault.StateUnknown) { // to the caller this is a load
		return fault.Unavailable.Wrap(err, "The store did not say whether it recorded table %s; try again", r.Ident)
	}
	return err
}

// read takes a file that has been changed for a missing one. Either is made again.
func (t *Tables) read(ctx context.Context, ref fileRef) ([]byte, error) {
	content, err := t.files.Read(ctx, ref.Path)
	if err == nil && digestOf(content) != ref.Sum || errors.Is(err, fault.Forbidden) {
		return nil, fault.NotFound.New("File %s has been changed, or is no longer in an allowed location", ref.Path)
	}
	return content, err
}

func (t *Tables) readPacked(ctx context.Context, ref fileRef, value any) error {
	content, err := t.read(ctx, ref)
	if err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return err
	}
	return json.UnmarshalRead(unpacked, value)
}

func pack(value any) ([]byte, error) {
	var content bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&content, gzip.BestSpeed)
	if err := json.MarshalWrite(packer, value); err != nil {
		return nil, err
	}
	err := packer.Close()
	return content.Bytes(), err
}
