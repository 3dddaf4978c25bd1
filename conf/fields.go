package conf

import (
	"encoding"
	"reflect"
	"strings"
	"sync"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

var (
	secretType    = reflect.TypeFor[settings.Secret]()
	namespaceType = reflect.TypeFor[model.Namespace]()
	grantType     = reflect.TypeFor[Grant]()
	privilegeType = reflect.TypeFor[model.Privilege]()
)

// field is one key of a struct, or of a struct that it embeds.
type field struct {
	key      string
	index    []int
	kind     reflect.Type
	required bool
}

var fieldCache sync.Map // reflect.Type → []field

func fieldsOf(group reflect.Type) []field {
	if cached, ok := fieldCache.Load(group); ok {
		return cached.([]field)
	}
	var fields []field
	for _, member := range reflect.VisibleFields(group) {
		if key, options, _ := strings.Cut(member.Tag.Get("json"), ","); key != "" && key != "-" {
			fields = append(fields, field{key, member.Index, member.Type, options == ""})
		}
	}
	fieldCache.Store(group, fields)
	return fields
}

// isText reports whether a type parses itself, as durations and sizes do.
func isText(kind reflect.Type) bool {
	return reflect.PointerTo(kind).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
