package console

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// notInTheForm lists the settings, and whole groups, that only the file and the API can change. The form keeps them.
var notInTheForm = strings.Fields(`
	connection.lock-timeout connection.reader-auth connection.headers connection.proxy.user connection.proxy.password
	connection.auth.role-session-name connection.auth.session-policy connection.auth.sts-endpoint
	storage.tls storage.allowed-kms-keys storage.anonymous storage.authority-host storage.notes storage.vending.api-token
	storage.hdfs.name-services storage.hdfs.use-datanode-hostname
	more-storage namespaces keep-dropped protected scan-planning plain-tables`)

// shownOtherwise lists the settings whose inputs have other names: backend, and the rows of mountSection.
var shownOtherwise = []string{"connection.type", "mounts"}

// kindsFor lists the kinds of field that can edit a setting.
func kindsFor(setting settings.Field) []string {
	switch kind := setting.Type.Kind(); {
	case setting.Secret:
		return []string{secret, secretArea}
	case setting.Type == reflect.TypeFor[settings.Duration]():
		return []string{duration}
	default:
		return map[reflect.Kind][]string{
			reflect.String: {text, area, choice}, reflect.Bool: {checkbox}, reflect.Int: {number}, reflect.Slice: {list}, reflect.Pointer: {toggle},
		}[kind]
	}
}

func TestTheCatalogFormMatchesTheSettings(t *testing.T) {
	unmatched := map[string][]string{}
	for _, section := range slices.Concat(identitySections(), connectionSections(), storageSections()) {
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
			if setting.Type.Kind() == reflect.Pointer && !slices.Contains(notInTheForm, path) {
				compare(path+".", setting.Type.Elem())
			} else if kinds == nil {
				lacking = append(lacking, path)
			}
		}
	}
	compare("", reflect.TypeFor[model.CatalogSettings]())
	assert.ElementsMatch(t, slices.Concat(notInTheForm, shownOtherwise), lacking, "the settings without a field")
	assert.Equal(t, map[string][]string{"name": {text}, "backend": {cards}, "cloud": {choice, choice}}, unmatched, "the fields without a setting")
}
