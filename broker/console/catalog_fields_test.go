package console

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// withoutEffect matches the settings that change nothing. The form has no field for them, and keeps them.
var withoutEffect = regexp.MustCompile(`\.(notes|vending\.api-token)$`)

// shownOtherwise lists the settings whose inputs have other names: backend, and the rows of mounts and headers.
var shownOtherwise = []string{"connection.type", "connection.headers", "mounts"}

// kindsFor lists the kinds of field that can edit a setting.
func kindsFor(setting settings.Field) []string {
	switch kind := setting.Type.Kind(); {
	case setting.Secret:
		return []string{secret, secretArea}
	case setting.Type == reflect.TypeFor[model.Namespace]():
		return []string{namespace}
	case setting.Type == reflect.TypeFor[settings.Duration](), setting.Type == reflect.TypeFor[*settings.Duration]():
		return []string{duration}
	default:
		return map[reflect.Kind][]string{
			reflect.String: {text, area, choice}, reflect.Bool: {checkbox}, reflect.Int: {number}, reflect.Slice: {list}, reflect.Pointer: {toggle},
			reflect.Map: {namedLists},
		}[kind]
	}
}

func TestTheCatalogFormMatchesTheSettings(t *testing.T) {
	unmatched := map[string][]string{}
	for _, section := range slices.Concat(identitySections(), settingsSections(&model.CatalogSettings{}), allStorageSections(&model.CatalogSettings{})) {
		for _, field := range section.Fields {
			unmatched[field.Name] = append(unmatched[field.Name], field.Kind)
		}
	}
	var lacking []string
	var compare func(prefix string, group reflect.Type)
	compare = func(prefix string, group reflect.Type) {
		for _, setting := range settings.Fields(group) {
			path := prefix + setting.Key
			kinds := unmatched[path]
			delete(unmatched, path)
			assert.Subset(t, kindsFor(setting), kinds, "the kind of the field %s", path)
			if slices.Contains(rowLists, path) {
				delete(unmatched, path+".0")
				compare(path+".0.", setting.Type.Elem())
			} else if setting.Type.Kind() == reflect.Pointer && setting.Type.Elem().Kind() == reflect.Struct {
				compare(path+".", setting.Type.Elem())
			} else if kinds == nil && !withoutEffect.MatchString(path) {
				lacking = append(lacking, path)
			}
		}
	}
	compare("", reflect.TypeFor[model.CatalogSettings]())
	assert.ElementsMatch(t, shownOtherwise, lacking, "the settings without a field")
	for name := range unmatched {
		first, _, _ := strings.Cut(name, ".")
		assert.Contains(t, formOnly, first, "the field %s has no setting", name)
	}
}
