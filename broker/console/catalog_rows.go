package console

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

const (
	headers = "connection.headers."
	// spareHeaders is how many headers one save can add.
	spareHeaders = 2
)

// rowLists are the settings that are lists of groups. The form has a row for each item, and a spare one.
var rowLists = []string{"more-storage", "namespaces", "protected"}

// settingsSections holds all that is not about storage.
func settingsSections(catalog *model.CatalogSettings) []section {
	return append(connectionSections(), headerSection(catalog.Connection), tableSection(len(catalog.Protected)))
}

func allStorageSections(catalog *model.CatalogSettings) []section {
	more := section{Title: "Further buckets or clouds", Hint: "Each has keys of its own.", Folded: true}
	more.Fields = rows("more-storage", len(catalog.MoreStorage), "Further storage", storageFieldsAt)
	confined := section{Title: "Namespaces with storage of their own", Hint: "The tables of each must stay within its locations.", Folded: true}
	confined.Fields = rows("namespaces", len(catalog.Namespaces), "Namespace", func(row string) []field {
		return append([]field{
			input(namespace, row+".namespace", "Namespace", "sales.eu"), input(list, row+".locations", "Locations", "").About("One a line."),
			input(toggle, row+".storage", "It has keys of its own", ""),
		}, when(row+".storage=on", storageFieldsAt(row+".storage")...)...)
	})
	return append(storageSections(), more, confined)
}

func storageFieldsAt(group string) (fields []field) {
	for _, section := range storageSections() {
		fields = append(fields, section.Fields...)
	}
	return moved(fields, "storage.", group+".", "cloud", "cloud."+group)
}

func tableSection(protected int) section {
	return section{Title: "Tables", Folded: true, Fields: slices.Concat(
		when(withTables,
			input(duration, "keep-dropped", "Keep dropped tables for", "168h").About("With 0s, a drop cannot be undone."),
			oneOf("scan-planning", "Plan scans", "", "Default", model.PlanOnClient, "In the engine", model.PlanOnServer, "In the broker")),
		when("backend=hive,glue", input(toggle, "plain-tables", "Serve Parquet tables as read-only Iceberg tables", "")),
		when("plain-tables=on",
			input(text, "plain-tables.metadata-location", "Directory for their metadata", "s3://bucket/derived"),
			input(duration, "plain-tables.max-age", "Oldest answer", "0s")),
		rows("protected", protected, "Protection from drops", func(row string) []field {
			return []field{
				input(namespace, row+".namespace", "Namespace", "the whole catalog"),
				input(text, row+".table", "Only this table", ""), input(text, row+".view", "Only this view", ""),
			}
		}),
	)}
}

// rows returns the fields of a list's items, each beneath a toggle that adds or removes it.
func rows(key string, stored int, label string, fieldsOf func(row string) []field) (fields []field) {
	for i := range stored + 1 {
		row := key + "." + strconv.Itoa(i)
		fields = slices.Concat(fields, when(withTables, input(toggle, row, fmt.Sprintf("%s %d", label, i+1), "")), when(row+"=on", fieldsOf(row)...))
	}
	return fields
}

// openRows turns each list of groups into a group, whose keys are the numbers of its rows.
func openRows(all tree) {
	for _, key := range rowLists {
		items, _ := all[key].([]any)
		for i, item := range items {
			if i == 0 {
				all[key] = tree{}
			}
			all[key].(tree)[strconv.Itoa(i)] = item
		}
	}
}

// closeRows reverses openRows. It returns the row of each item, by the path that the item now has.
func closeRows(all tree) (rowOf map[string]string) {
	rowOf = map[string]string{}
	for _, key := range rowLists {
		group, _ := all[key].(tree)
		var items []any
		for row := 0; len(items) < len(group); row++ {
			if item, kept := group[strconv.Itoa(row)]; kept {
				rowOf[key+"."+strconv.Itoa(len(items))], items = strconv.Itoa(row), append(items, item)
			}
		}
		if group != nil {
			all[key] = items
		}
	}
	return rowOf
}

func headerField(row int, part string) string { return fmt.Sprintf("header.%d.%s", row, part) }

func headerSection(connection *settings.Connection) section {
	var fields []field
	if connection != nil {
		for _, name := range slices.Sorted(maps.Keys(connection.Headers)) {
			fields = append(fields, input(secret, headers+name, name, ""))
		}
	}
	var spare []field
	for row := range spareHeaders {
		spare = append(spare, input(text, headerField(row, "name"), "New header", "X-Tenant"), input(secret, headerField(row, "value"), "Its value", ""))
	}
	return section{Title: "Headers", Hint: "They go with every request to the upstream.", Folded: true, Fields: when("backend=rest", append(spare, fields...)...)}
}

func addHeaders(all tree, values url.Values, problems *settings.Problems) {
	for row := range spareHeaders {
		name, value := strings.TrimSpace(values.Get(headerField(row, "name"))), strings.TrimSpace(values.Get(headerField(row, "value")))
		if name != "" && value != "" {
			set(all, pathOf(headers+name), value)
		} else if name+value != "" {
			problems.Add(headerField(row, "name"), "give a header both a name and a value")
		}
	}
}

// pathOf splits a field's name. A header's own name may hold a dot.
func pathOf(name string) []string {
	if strings.HasPrefix(name, headers) {
		return strings.SplitN(name, ".", 3)
	}
	return strings.Split(name, ".")
}
