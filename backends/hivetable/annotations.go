package hivetable

import (
	"maps"
	"slices"
	"strings"

	"icebroker/internal/metadata"
)

// derivedKeys, in lower case, are those of the parameters that a commit sets, or that say how the upstream treats the record.
var derivedKeys = []string{
	TypeKey, LocationKey, PreviousKey, "uuid", "metadata_hash", "external", "translated_to_external", "transactional",
	"transactional_properties", "transient_lastddltime", "current-schema", "current-snapshot-id", "current-snapshot-summary",
	"current-snapshot-timestamp-ms", "snapshot-count", "default-partition-spec", "default-sort-order", "numfiles", "numrows",
	"totalsize", "column_stats_accurate", "do_not_update_stats",
}

// OwnParameters returns a copy without the parameters that a registration makes anew.
func OwnParameters(parameters map[string]string) map[string]string {
	own := maps.Clone(parameters)
	maps.DeleteFunc(own, func(key, _ string) bool {
		// Some databases ignore the case of a key, and the spaces at its end.
		key = strings.ToLower(strings.TrimSpace(key))
		return slices.Contains(derivedKeys, key) || metadata.IsPathProperty(key)
	})
	return own
}
