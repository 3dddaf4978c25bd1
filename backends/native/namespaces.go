package native

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/store"
)

const (
	locationProperty = "location"
	// maxAttempts bounds the retries of a change that keeps losing to others.
	maxAttempts = 100
	// maxPropertyBytes bounds what many small edits can add up to.
	maxPropertyBytes = 1 << 20
)

// storedJSON is how the store's format spells a namespace's properties and a generic table.
var storedJSON = json.JoinOptions(json.Deterministic(true), json.FormatNilMapAsNull(true),
	jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))

// namespaceKey gives the empty namespace a key that never has a record.
func (d *driver) namespaceKey(namespace model.Namespace) store.Key {
	if len(namespace) == 0 {
		return d.key(childrenScope, model.Ident{})
	}
	return d.key(childrenScope, model.Ident{Namespace: namespace.Parent(), Name: namespace[len(namespace)-1]})
}

// checkNamespace returns the condition that a namespace exists, so that it cannot be dropped while a batch adds to it.
func (d *driver) checkNamespace(namespace model.Namespace) store.Write {
	return store.Write{Action: store.Check, Key: d.namespaceKey(namespace), Expect: store.Any}
}

func (d *driver) namespaceRecord(ctx context.Context, namespace model.Namespace) (store.Record, error) {
	record, err := d.store.Get(ctx, d.namespaceKey(namespace))
	if err == nil && record.Version == store.Absent {
		err = model.MissingNamespace(namespace)
	}
	return record, err
}

func (d *driver) requireNamespace(ctx context.Context, namespace model.Namespace) error {
	_, err := d.namespaceRecord(ctx, namespace)
	return err
}

func (d *driver) storedProperties(ctx context.Context, namespace model.Namespace) (map[string]string, store.Version, error) {
	record, err := d.namespaceRecord(ctx, namespace)
	if err != nil {
		return nil, store.Absent, err
	}
	properties := map[string]string{}
	if err := json.Unmarshal(record.Value, &properties); err != nil {
		return nil, store.Absent, fmt.Errorf("decode namespace %s: %w", namespace, err)
	}
	return properties, record.Version, nil
}

func (d *driver) putNamespace(namespace model.Namespace, expect store.Version, properties map[string]string) (store.Write, error) {
	if properties == nil {
		properties = map[string]string{}
	}
	value, err := json.Marshal(properties, storedJSON)
	if len(value) > maxPropertyBytes {
		err = fault.BadRequest.New("A namespace's properties may have at most %d bytes", maxPropertyBytes)
	}
	return store.Write{Key: d.namespaceKey(namespace), Expect: expect, Value: value}, err
}

func (d *driver) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	return d.list(ctx, childrenScope, parent, page)
}

func (d *driver) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	properties, _, err := d.storedProperties(ctx, namespace)
	if err == nil && properties[locationProperty] == "" {
		properties[locationProperty], err = d.defaultLocation(ctx, namespace)
	}
	return properties, err
}

// defaultLocation lies under the nearest parent that has a location of its own, unless the catalog confines the
// namespace elsewhere. It is not stored, so it follows the catalog's settings.
func (d *driver) defaultLocation(ctx context.Context, namespace model.Namespace) (string, error) {
	allowed := d.catalog.AllowedLocations(namespace)
	for parent := namespace.Parent(); len(parent) > 0 && slices.Equal(allowed, d.catalog.AllowedLocations(parent)); parent = parent.Parent() {
		properties, _, err := d.storedProperties(ctx, parent)
		if fault.IsAbsent(err) {
			return "", model.MissingNamespace(namespace) // dropped just now, and its parent too
		} else if err != nil {
			return "", err
		}
		if own := properties[locationProperty]; own != "" {
			return location.Join(own, namespace[len(parent):]...), nil
		}
	}
	return d.catalog.DefaultLocation(namespace), nil
}

func (d *driver) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) error {
	if len(namespace) == 0 {
		return fault.BadRequest.New("A namespace needs at least one level")
	}
	put, err := d.putNamespace(namespace, store.Absent, properties)
	if err != nil {
		return err
	}
	writes := []store.Write{put}
	if len(namespace) > 1 {
		writes = append(writes, d.checkNamespace(namespace.Parent()))
	}
	return retryConflicts(namespace, func() error {
		if err := d.requireNamespace(ctx, namespace); err == nil {
			return fault.AlreadyExists.New("Namespace already exists: %s", namespace)
		} else if !fault.IsAbsent(err) {
			return err
		}
		if len(namespace) > 1 {
			if err := d.requireNamespace(ctx, namespace.Parent()); err != nil {
				return err
			}
		}
		return d.applyWithReceipt(ctx, store.Batch{Writes: writes})
	})
}

func (d *driver) EditNamespace(ctx context.Context, namespace model.Namespace, edit func(map[string]string)) error {
	return retryConflicts(namespace, func() error {
		properties, version, err := d.storedProperties(ctx, namespace)
		if err != nil {
			return err
		}
		edit(properties)
		put, err := d.putNamespace(namespace, version, properties)
		if err != nil {
			return err
		}
		return d.applyWithReceipt(ctx, store.Batch{Writes: []store.Write{put}})
	})
}

func (d *driver) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	return retryConflicts(namespace, func() error {
		record, err := d.namespaceRecord(ctx, namespace)
		if err != nil {
			return err
		}
		err = d.applyWithReceipt(ctx, store.Batch{
			Writes: []store.Write{{Action: store.Delete, Key: record.Key, Expect: record.Version}},
			Empty:  []string{d.scope(childrenScope, namespace), d.scope(pointersScope, namespace)},
		})
		if errors.Is(err, store.ErrNotEmpty) {
			return fault.NamespaceNotEmpty.New("Namespace %s is not empty", namespace)
		}
		return err
	})
}

// retryConflicts repeats attempt while other writers change the records between its read and its write.
func retryConflicts(namespace model.Namespace, attempt func() error) error {
	for range maxAttempts {
		if err := attempt(); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return fault.CommitFailed.New("Namespace %s is being changed by too many requests at once; try again", namespace)
}
