package hivetable

import (
	"slices"
	"strings"

	"icebroker/backends/bridge"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// DatabaseLocation follows Hive's convention, unless the catalog gives the namespace a location of its own.
func DatabaseLocation(catalog *model.Catalog, namespace model.Namespace) string {
	proposed := catalog.DefaultLocation(namespace)
	if allowed := catalog.AllowedLocations(namespace); len(allowed) == 0 || proposed == location.Join(allowed[0]) {
		return proposed
	}
	return proposed + ".db"
}

// Directories lists those that the record names, with the main one first. A table's partitions may lie elsewhere.
func (t Table) Directories() []string {
	if t.Kind() != bridge.KindForeign {
		return distinct(append([]string{t.Location}, metadata.PropertyLocations(t.Parameters)...))
	}
	if t.Type == VirtualView {
		return nil
	}
	directories := distinct([]string{t.sparkPath(), t.Location})
	if len(directories) > 1 && strings.HasSuffix(t.Location, "__PLACEHOLDER__") {
		return directories[:1]
	}
	return directories
}

// distinct drops empty and repeated directories from a short list, and keeps the order.
func distinct(directories []string) (kept []string) {
	for _, directory := range directories {
		if directory != "" && !slices.Contains(kept, directory) {
			kept = append(kept, directory)
		}
	}
	return kept
}

// LiesOutside reports whether a partition has a directory that is in none of its table's. It compares the text of
// locations that the broker cannot parse, such as those of other file systems.
func LiesOutside(directories []string, inner string) bool {
	parsed, err := location.Parse(inner)
	return inner != "" && !slices.ContainsFunc(directories, func(directory string) bool {
		if outer, outerErr := location.Parse(directory); outerErr == nil {
			return err == nil && outer.Contains(parsed)
		}
		return strings.HasPrefix(inner, strings.TrimRight(directory, "/")+"/")
	})
}
