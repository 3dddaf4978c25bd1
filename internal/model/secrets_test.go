package model

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"icebroker/internal/settings"
)

// A setting with one of these keys says where a secret goes, or whose it is, in whichever struct it stands.
var bindingKeys = strings.Fields(`uri url issuer token-uri sts-endpoint endpoint internal-endpoint authority-host hive-site
	ca server-name access-key-id client-id user`)

func TestEveryEndpointAndIdentityIsTaggedAsABinding(t *testing.T) {
	var seen []string
	var check func(reflect.Type)
	check = func(group reflect.Type) {
		switch group.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(group.Elem())
		case reflect.Struct:
			for _, field := range settings.Fields(group) {
				if slices.Contains(bindingKeys, field.Key) {
					assert.True(t, field.Binding, "%s of %s", field.Key, group)
					seen = append(seen, field.Key)
				}
				check(field.Type)
			}
		default:
		}
	}
	check(reflect.TypeFor[CatalogSettings]())
	check(reflect.TypeFor[RealmSettings]())
	assert.ElementsMatch(t, bindingKeys, SortedSet(seen))
}
