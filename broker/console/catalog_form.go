package console

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"icebroker/backends/registry"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// tree is a catalog's settings as JSON, in which a field's name is a path.
type tree = map[string]any

// catalogForm edits some of a catalog's settings, and leaves those that it has no field for as they are.
type catalogForm struct {
	Backend  string
	Version  int
	Sections []section
	// Problems are those that belong to no field.
	Problems []string
	settings tree
	// shown holds the names of the fields that apply to the stored settings.
	shown []string
	// stored holds the values of the fields before any edit, and rowOf what closeRows returned.
	stored map[string]string
	rowOf  map[string]string
}

// newCatalogForm shows a catalog, which is nil if it is yet to be made.
func newCatalogForm(catalog *model.Catalog, sections []section) *catalogForm {
	f := &catalogForm{Sections: sections, settings: tree{}, stored: map[string]string{}}
	values := url.Values{}
	if catalog != nil {
		_ = settings.Decode(settings.Encode(catalog.CatalogSettings), &f.settings) // any JSON object fits a tree
		openRows(f.settings)
		f.Backend, f.Version = registry.Type(catalog), catalog.Version
		values = mountValues(catalog.Mounts)
		settings.Walk(&catalog.CatalogSettings, func(node settings.Node) {
			name := strings.Join(node.Path, ".")
			values.Set(name, formValue(node))
			if storage, is := node.Value.Interface().(settings.Storage); is {
				values.Set("cloud."+name, cloudOf(&storage))
			}
		})
		values.Set("cloud", cloudOf(catalog.Storage))
	}
	for i, field := range f.fields() {
		field.ID, field.Stored = "field-"+strconv.Itoa(i), field.isSecret() && values.Has(field.Name)
	}
	f.fill(values)
	for field := range f.active() {
		f.shown, f.stored[field.Name] = append(f.shown, field.Name), field.Value
	}
	return f
}

func cloudOf(storage *settings.Storage) string {
	if storage == nil || len(storage.Locations()) == 0 {
		return upstream
	} else if storage.Cloud() != "" {
		return storage.Cloud()
	}
	first, _ := location.Parse(storage.Locations()[0]) // it was checked when it was saved
	return first.Scheme
}

// formValue is what the field for a setting holds. A checkbox, and the toggle of a group, holds "on".
func formValue(node settings.Node) string {
	switch value := node.Value.Interface().(type) {
	case model.Namespace:
		return value.Quoted()
	case map[string][]string:
		var lines []string
		for _, name := range slices.Sorted(maps.Keys(value)) {
			lines = append(lines, name+" = "+strings.Join(value[name], ", "))
		}
		return strings.Join(lines, "\n")
	}
	switch node.Value.Kind() {
	case reflect.Struct, reflect.Map, reflect.Bool:
		return "on"
	case reflect.Slice:
		var lines []string
		for item := range node.Children() {
			lines = append(lines, item.Text())
		}
		return strings.Join(lines, "\n")
	default:
		return node.Text()
	}
}

func (f *catalogForm) fields() (all []*field) {
	for _, section := range f.Sections {
		for i := range section.Fields {
			all = append(all, &section.Fields[i])
		}
	}
	return all
}

func (f *catalogForm) active() iter.Seq[*field] {
	return slices.Values(slices.DeleteFunc(f.fields(), func(field *field) bool { return field.Hidden }))
}

func (f *field) isSecret() bool { return f.Kind == secret || f.Kind == secretArea }

// fill gives each field its value, and hides those that earlier ones rule out. A secret never enters a field.
func (f *catalogForm) fill(values url.Values) {
	chosen := map[string]string{"backend": f.Backend}
	for _, field := range f.fields() {
		field.Hidden, field.Clear, field.Value = !applies(field.When, chosen), slices.Contains(values["clear"], field.Name), ""
		if !field.isSecret() && !field.Hidden {
			field.Value = values.Get(field.Name)
		}
		if len(field.Options) > 0 && !slices.ContainsFunc(field.Options, func(o option) bool { return o.Value == field.Value }) {
			field.Value = field.Options[0].Value
		}
		if !field.Hidden {
			chosen[field.Name] = field.Value
		}
	}
}

// submit returns the settings that a posted form describes, and the mistakes that keep it from describing any.
func (f *catalogForm) submit(values url.Values) (edited model.CatalogSettings, problems settings.Problems) {
	f.fill(values)
	for _, name := range f.shown {
		// A group that stays keeps the settings that have no field.
		if !f.isActive(name) || values.Get(name) != "on" || f.stored[name] != "on" {
			remove(f.settings, pathOf(name))
		}
	}
	for field := range f.active() {
		path := pathOf(field.Name)
		value, err := field.parse(values.Get(field.Name))
		switch {
		case err != nil:
			problems.Nest(settings.Problems{{Message: err.Error()}}, path...)
		case field.Name == "backend" && applies(federated, map[string]string{"backend": field.Value}):
			set(f.settings, []string{"connection", "type"}, field.Value)
		case value != nil && !slices.Contains(formOnly, path[0]):
			set(f.settings, path, value)
		}
	}
	if f.isActive(headerField(0, "name")) {
		addHeaders(f.settings, values, &problems)
	}
	f.rowOf = closeRows(f.settings)
	_ = settings.Decode(settings.Encode(f.settings), &edited) // parse has checked each value's type
	if f.isActive(mountField(0, "name")) {
		edited.Mounts = readMounts(values, &problems)
	}
	// A stored secret is found by its place in a list, so a row that moved up would get another row's.
	settings.Walk(&edited, func(node settings.Node) {
		if path := f.inForm(node.Path); node.IsSecret() && node.Text() == settings.Masked && !slices.Equal(path, node.Path) {
			problems.Nest(settings.Problems{{Message: "give the secret again, since a row above it is removed"}}, path...)
		}
	})
	return edited, problems
}

func (f *catalogForm) isActive(name string) bool {
	return slices.ContainsFunc(f.fields(), func(field *field) bool { return !field.Hidden && field.Name == name })
}

// inForm turns the path of a submitted setting into its field's, which differs beneath a row that was removed.
func (f *catalogForm) inForm(path []string) []string {
	if row, found := f.rowOf[strings.Join(path[:min(len(path), 2)], ".")]; found {
		return slices.Concat([]string{path[0], row}, path[2:])
	}
	return path
}

// showStored says, beside each field that differs from the stored setting, what is stored.
func (f *catalogForm) showStored() {
	for field := range f.active() {
		if stored := f.stored[field.Name]; strings.Join(strings.Fields(stored), " ") != strings.Join(strings.Fields(field.Value), " ") {
			field.Error = "Stored now: " + cmp.Or(stored, "nothing")
		}
	}
}

// parse returns the setting for what was typed, or nil for none.
func (f *field) parse(typed string) (any, error) {
	typed = strings.ReplaceAll(typed, "\r\n", "\n")
	trimmed := strings.TrimSpace(typed)
	switch {
	case trimmed == "" && f.Stored && !f.Clear:
		return settings.Masked, nil
	case trimmed == "":
		return nil, nil
	}
	switch f.Kind {
	case checkbox:
		return true, nil
	case toggle:
		return tree{}, nil
	case area, secretArea:
		return typed, nil
	case list:
		var lines []string
		for line := range strings.Lines(trimmed) {
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, line)
			}
		}
		return lines, nil
	case namespace:
		return model.ParsePath(trimmed)
	case namedLists:
		lists := map[string][]string{}
		for line := range strings.Lines(trimmed) {
			if name, items, found := strings.Cut(line, "="); found {
				lists[strings.TrimSpace(name)] = strings.Fields(strings.ReplaceAll(items, ",", " "))
			} else if strings.TrimSpace(line) != "" {
				return nil, errors.New("write each line as name = first, second")
			}
		}
		return lists, nil
	case duration:
		return trimmed, new(settings.Duration).UnmarshalText([]byte(trimmed))
	case number:
		value, err := strconv.Atoi(trimmed)
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number", trimmed)
		}
		return value, nil
	}
	return trimmed, nil
}

func set(group tree, path []string, value any) {
	for _, key := range path[:len(path)-1] {
		if group[key] == nil {
			group[key] = tree{}
		}
		group = group[key].(tree)
	}
	if _, isGroup := value.(tree); !isGroup || group[path[len(path)-1]] == nil {
		group[path[len(path)-1]] = value
	}
}

// remove also drops the groups that it leaves empty.
func remove(group tree, path []string) {
	inner, isGroup := group[path[0]].(tree)
	if isGroup && len(path) > 1 {
		remove(inner, path[1:])
	}
	if len(path) == 1 || len(inner) == 0 {
		delete(group, path[0])
	}
}

// show puts each problem beside the field of its setting or, for a problem with a group, the group's first.
func (f *catalogForm) show(problems settings.Problems) {
	active := slices.Collect(f.active())
	for _, problem := range problems {
		path := strings.Join(problem.Path, ".")
		i := slices.IndexFunc(active, func(field *field) bool {
			return field.Name == path || field.Kind == list && strings.HasPrefix(path, field.Name+".")
		})
		if i < 0 {
			i = slices.IndexFunc(active, func(field *field) bool { return strings.HasPrefix(field.Name, path+".") })
		}
		if i < 0 {
			f.Problems = append(f.Problems, strings.TrimPrefix(path+": "+problem.Message, ": "))
		} else if active[i].Error == "" {
			active[i].Error = problem.Message
		}
	}
}

// Open reports whether a folded section has something to show.
func (s section) Open() bool {
	return slices.ContainsFunc(s.Fields, func(f field) bool { return !f.Hidden && (f.Value != "" || f.Stored || f.Error != "") })
}
