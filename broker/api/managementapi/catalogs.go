package managementapi

import (
	"cmp"
	"maps"
	"slices"

	"icebroker/backends/registry"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

const baseLocation = "default-base-location"

// catalog is Polaris's Catalog. It can express only some of icebroker's settings, so an update leaves the others as they are.
type catalog struct {
	Type string `json:"type"`
	entity
	Storage    *storageInfo    `json:"storageConfigInfo"`
	Connection *connectionInfo `json:"connectionConfigInfo,omitempty"`
}

func fromCatalog(stored model.Catalog) catalog {
	c := catalog{Type: "EXTERNAL", entity: fromEntity(stored.Entity), Storage: fromStorage(stored.Storage), Connection: fromConnection(&stored)}
	if registry.TypeOf(&stored).StoresTables() {
		c.Type = "INTERNAL"
	}
	c.Properties = maps.Clone(c.Properties)
	c.Properties[baseLocation] = cmp.Or(stored.Storage, &settings.Storage{}).Warehouse
	return c
}

type catalogBody struct {
	Catalog catalog `json:"catalog"`
}

func (b catalogBody) check() error {
	c := b.Catalog
	switch {
	case c.Type != "INTERNAL" && c.Type != "EXTERNAL" && c.Type != "":
		return fault.BadRequest.New("A catalog's type is INTERNAL or EXTERNAL, not %q", c.Type)
	case c.Type != "EXTERNAL" && c.Connection != nil:
		return fault.BadRequest.New("Only a catalog of type EXTERNAL has a connectionConfigInfo")
	}
	return required("catalog.name", c.Name)
}

func (b catalogBody) model() (model.Catalog, error) {
	made := model.Catalog{Entity: model.Entity{Name: b.Catalog.Name}}
	if b.Catalog.Type == "EXTERNAL" {
		made.Connection = &settings.Connection{Type: settings.ConnectionStatic}
	}
	err := catalogUpdate{Properties: b.Catalog.Properties, Storage: b.Catalog.Storage, Connection: b.Catalog.Connection}.apply(&made)
	return made, err
}

// catalogUpdate is Polaris's UpdateCatalogRequest, with the connection too. What it omits is left alone.
type catalogUpdate struct {
	Version    int               `json:"currentEntityVersion"`
	Properties map[string]string `json:"properties"`
	Storage    *storageInfo      `json:"storageConfigInfo"`
	Connection *connectionInfo   `json:"connectionConfigInfo"`
}

// apply changes only what differs from the catalog's own rendering, so reading and writing back loses nothing.
func (u catalogUpdate) apply(target *model.Catalog) error {
	before := fromCatalog(*target)
	storage := cmp.Or(target.Storage, &settings.Storage{})
	if base := u.Properties[baseLocation]; base != "" {
		setWarehouse(storage, base)
	}
	if u.Storage != nil && (target.Storage == nil || !settings.Equal(u.Storage, before.Storage)) {
		if err := u.Storage.apply(storage); err != nil {
			return err
		}
	}
	if u.Properties != nil {
		target.Properties = maps.Clone(u.Properties)
		delete(target.Properties, baseLocation)
		moveS3Keys(target.Properties, storage)
	}
	if u.Connection != nil && !settings.Equal(u.Connection, before.Connection) {
		target.Connection = cmp.Or(target.Connection, &settings.Connection{})
		if err := u.Connection.apply(target.Connection, storage); err != nil {
			return err
		}
	}
	if !settings.Equal(storage, settings.Storage{}) {
		target.Storage = storage
	}
	return nil
}

// setWarehouse keeps the former warehouse allowed, since tables are there.
func setWarehouse(storage *settings.Storage, warehouse string) {
	if warehouse != storage.Warehouse {
		storage.Warehouse, storage.AllowedLocations = warehouse, withoutWarehouse(warehouse, storage.Locations())
	}
}

func withoutWarehouse(warehouse string, locations []string) []string {
	return slices.DeleteFunc(slices.Clone(locations), func(location string) bool { return location == warehouse })
}

// moveS3Keys moves S3 keys from a catalog's properties, the only place that Polaris's API has for them, to its storage.
func moveS3Keys(properties map[string]string, storage *settings.Storage) {
	for _, prefix := range []string{"table-default.", ""} {
		id, secret := prefix+"s3.access-key-id", prefix+"s3.secret-access-key"
		if properties[id] != "" && properties[secret] != "" && properties[secret] != settings.Masked {
			storage.AccessKeyID, storage.SecretAccessKey = properties[id], settings.Secret(properties[secret])
			delete(properties, id)
			delete(properties, secret)
		}
	}
}
