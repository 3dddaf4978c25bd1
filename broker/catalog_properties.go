package broker

import (
	"maps"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/policy"
)

// checkCatalogAllows refuses an operation that the catalog turns off for everyone.
func checkCatalogAllows(op *policy.Operation, permit policy.Permit, on model.Securable) error {
	switch op {
	case policy.DropTable, policy.PurgeTable, policy.UnregisterTable, policy.OverwriteTable, policy.DropView, policy.DropNamespace:
		if permit.Catalog().Protects(on) {
			return fault.Forbidden.New("%s is protected, so it cannot be dropped, purged or overwritten; take it out of the catalog's protected list first", on)
		}
	}
	if op != policy.PurgeTable || permit.Catalog().AllowsPurge() {
		return nil
	}
	return fault.Forbidden.New("Catalog %s does not allow a purge; drop the table without one, or set the catalog's property %s to true",
		permit.Catalog().Name, model.PurgeProperty)
}

// withTableDefaults returns a request to create a table with the properties that the catalog gives its new tables.
func (t *Target) withTableDefaults(request *metadata.Create) *metadata.Create {
	properties := t.Settings().NewTableProperties(request.Properties)
	if t.On.Kind != model.KindTable || maps.Equal(properties, request.Properties) {
		return request
	}
	return request.WithProperties(properties)
}
