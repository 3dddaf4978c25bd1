package locations

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
)

// generatedSuffix is the UUID that engines put after a table's name to make its directory unique.
var generatedSuffix = regexp.MustCompile(`^[-_][0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$`)

// childToward returns the name of the directory in parent that is or holds a place.
func childToward(parent, place location.Location) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(place.Path[len(parent.Path):], "/"), "/")
	return name
}

// isDatabaseDirectory reports whether a metastore could give a database a directory of this name.
func isDatabaseDirectory(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".db") }

// suffixAfterName reports whether a directory is named as a table is, alone or with a generated suffix.
func (c *Catalog) suffixAfterName(directory, table string) (suffix string, isNamed bool) {
	suffix, found := strings.CutPrefix(c.FoldName(directory), table)
	if !found {
		suffix, found = strings.CutPrefix("/"+directory, location.Join("", table))
	}
	return suffix, found && (suffix == "" || generatedSuffix.MatchString(suffix)) && !isDatabaseDirectory(directory)
}

// isContested reports whether another table or a namespace would get a place by default, which makes it worth a forgery.
// A table that is already in a place is safe under the rule for sharing.
func (c *Catalog) isContested(ctx context.Context, id model.Ident, place location.Location) (bool, error) {
	namespaces := []model.Namespace{id.Namespace}
	for _, settings := range c.Storages() {
		if warehouse, err := location.Parse(settings.Warehouse); err == nil && warehouse.Contains(place) {
			namespaces = append(namespaces, model.Namespace{childToward(warehouse, place)})
		}
	}
	for index, namespace := range namespaces {
		text, err := c.NamespaceLocation(ctx, namespace)
		if err != nil && !fault.IsRefusal(err) {
			return true, err
		}
		if base, err := location.Parse(text); err == nil && base.Contains(place) {
			_, isNamed := c.suffixAfterName(childToward(base, place), id.Name)
			return index > 0 || !isNamed, nil
		}
	}
	return slices.ContainsFunc(strings.Split(place.Path, "/"), isDatabaseDirectory), nil
}
