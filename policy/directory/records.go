package directory

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// entry is the content of one record: one element of one of a directory's maps.
type entry struct {
	Kind  string         `json:"kind"`
	Key   jsontext.Value `json:"key"`
	Value jsontext.Value `json:"value"`
}

// name is the record's name in the store. It is a digest, since a grant's key can be longer than the store allows.
func (e entry) name() string {
	digest := sha256.Sum256(e.Key)
	return e.Kind + "/" + hex.EncodeToString(digest[:20])
}

// difference is an entry to write, or to delete if it has no value, with its line in the change log.
type difference struct {
	entry
	item ChangeItem
}

// section is one of a directory's maps, as stored.
type section interface {
	diff(kind string, base, next *model.Directory) []difference
	load(into *model.Directory, stored entry) error
	remove(from *model.Directory, stored entry) error
	// unshare gives a shallow copy of a directory a map of its own.
	unshare(in *model.Directory)
}

var sections = map[string]section{
	"settings":       settingsSection{},
	"principal":      sectionOf(func(d *model.Directory) *map[string]*model.Principal { return &d.Principals }),
	"principal-role": sectionOf(func(d *model.Directory) *map[string]*model.PrincipalRole { return &d.PrincipalRoles }),
	"catalog":        sectionOf(func(d *model.Directory) *map[string]*model.Catalog { return &d.Catalogs }),
	"catalog-role":   sectionOf(func(d *model.Directory) *map[model.RoleName]*model.CatalogRole { return &d.CatalogRoles }),
	"membership":     sectionOf(func(d *model.Directory) *map[model.Membership]model.Owner { return &d.Memberships }),
	"assignment":     sectionOf(func(d *model.Directory) *map[model.Assignment]model.Owner { return &d.Assignments }),
	"grant":          sectionOf(func(d *model.Directory) *map[model.Grant]model.Owner { return &d.Grants }),
	"policy":         sectionOf(func(d *model.Directory) *map[model.ObjectKey]*model.Policy { return &d.Policies }),
	"attachment":     sectionOf(func(d *model.Directory) *map[model.PolicySlot]*model.Attachment { return &d.Attachments }),
	"move":           sectionOf(func(d *model.Directory) *map[string]*model.Move { return &d.Moves }),
	"forwarding":     sectionOf(func(d *model.Directory) *map[string]bool { return &d.Forwarding }),
	"source":         sectionOf(func(d *model.Directory) *map[model.Owner]*model.Source { return &d.Sources }),
}

func sectionNamed(realm, kind string) (section, error) {
	if known, found := sections[kind]; found {
		return known, nil
	}
	return nil, fmt.Errorf("realm %s holds a %s record, which a newer icebroker must have written", realm, kind)
}

func diffDirectories(base, next *model.Directory) []difference {
	var all []difference
	for kind, section := range sections {
		all = append(all, section.diff(kind, base, next)...)
	}
	return all
}

type mapSection[K, V comparable] func(*model.Directory) *map[K]V

func sectionOf[K, V comparable](of func(*model.Directory) *map[K]V) section {
	return mapSection[K, V](of)
}

func (of mapSection[K, V]) diff(kind string, base, next *model.Directory) []difference {
	var found []difference
	note := func(action string, key K, value []byte, fields []string) {
		found = append(found, difference{entry{kind, settings.Encode(key), value}, ChangeItem{action, kind, fmt.Sprint(key), fields, objectOf(kind, key)}})
	}
	before, after := *of(base), *of(next)
	for key, value := range after {
		if old, existed := before[key]; !existed {
			note("create", key, settings.Encode(value), nil)
		} else if old != value && !settings.Equal(old, value) {
			note("update", key, settings.Encode(value), changedFields(settings.Encode(old), settings.Encode(value)))
		}
	}
	for key := range before {
		if _, kept := after[key]; !kept {
			note("delete", key, nil, nil)
		}
	}
	return found
}

func (of mapSection[K, V]) load(into *model.Directory, stored entry) error {
	var key K
	var value V
	if err := settings.Decode(stored.Key, &key); err != nil {
		return err
	}
	err := settings.Decode(stored.Value, &value)
	(*of(into))[key] = value
	return err
}

func (of mapSection[K, V]) remove(from *model.Directory, stored entry) error {
	var key K
	err := settings.Decode(stored.Key, &key)
	delete(*of(from), key)
	return err
}

func (of mapSection[K, V]) unshare(in *model.Directory) { *of(in) = maps.Clone(*of(in)) }

// settingsSection is stored like a map with at most one element.
type settingsSection struct{}

func (settingsSection) diff(kind string, base, next *model.Directory) []difference {
	return sectionOf(func(d *model.Directory) *map[string]*model.RealmSettings {
		if d.Settings == nil {
			return &map[string]*model.RealmSettings{}
		}
		return &map[string]*model.RealmSettings{"realm": d.Settings}
	}).diff(kind, base, next)
}

func (settingsSection) load(into *model.Directory, stored entry) error {
	into.Settings = nil // decoding would merge into those of an earlier snapshot
	return settings.Decode(stored.Value, &into.Settings)
}

func (settingsSection) remove(from *model.Directory, _ entry) error {
	from.Settings = nil
	return nil
}

func (settingsSection) unshare(*model.Directory) {}

// changedFields names what differs between two entities, leaving out what differs at every change.
func changedFields(before, after []byte) []string {
	var old, updated map[string]jsontext.Value
	if settings.Decode(before, &old) != nil || settings.Decode(after, &updated) != nil {
		return []string{"owner"} // a link is not a JSON object: its value is only its owner
	}
	all := maps.Clone(old)
	maps.Copy(all, updated)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(field string) bool {
		return bytes.Equal(old[field], updated[field]) || field == "version" || field == "revision" || field == "updated-ms"
	})
}
