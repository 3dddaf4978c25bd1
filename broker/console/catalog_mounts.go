package console

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// spareMounts is how many empty rows the form offers.
const spareMounts = 4

func mountField(row int, part string) string { return fmt.Sprintf("mount.%d.%s", row, part) }

func mountSection(rows int, catalogs []string) section {
	mounts := section{Title: "Mounts", Hint: "Each is a top-level namespace that shows another catalog, or one namespace of it. That catalog's grants decide."}
	for row := range rows {
		mounts.Fields = append(mounts.Fields, when("backend=mounts",
			input(text, mountField(row, "name"), "Name", ""),
			input(choice, mountField(row, "catalog"), "Catalog", "").Among(append([]string{""}, catalogs...)),
			input(text, mountField(row, "namespace"), "Namespace", "all of it"))...)
	}
	return mounts
}

// mountValues writes a namespace's levels with dots between them, and quotes a level that holds one.
func mountValues(mounts map[string]model.Mount) url.Values {
	values := url.Values{}
	for row, name := range slices.Sorted(maps.Keys(mounts)) {
		values.Set(mountField(row, "name"), name)
		values.Set(mountField(row, "catalog"), mounts[name].Catalog)
		values.Set(mountField(row, "namespace"), mounts[name].Namespace.Quoted())
	}
	return values
}

func readMounts(values url.Values, problems *settings.Problems) map[string]model.Mount {
	mounts := map[string]model.Mount{}
	for row := 0; values.Has(mountField(row, "name")); row++ {
		refuse := func(part, message string) { problems.Add(mountField(row, part), "%s", message) }
		name, mount := strings.TrimSpace(values.Get(mountField(row, "name"))), model.Mount{Catalog: values.Get(mountField(row, "catalog"))}
		var err error
		if typed := strings.TrimSpace(values.Get(mountField(row, "namespace"))); typed != "" {
			mount.Namespace, err = model.ParsePath(typed)
		}
		switch _, taken := mounts[name]; {
		case name == "" && mount.Catalog == "":
		case name == "" || taken:
			refuse("name", "give each mount a name of its own")
		case mount.Catalog == "":
			refuse("catalog", "choose the catalog to mount")
		case err != nil:
			refuse("namespace", `write the levels with dots between them, as in sales.eu or "a.b".c`)
		default:
			mounts[name] = mount
		}
	}
	if len(mounts)+len(*problems) == 0 {
		problems.Add(mountField(0, "name"), "add at least one mount")
	}
	return mounts
}
