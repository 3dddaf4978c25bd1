package conf

import (
	"encoding"
	"reflect"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

var (
	secretType    = reflect.TypeFor[settings.Secret]()
	namespaceType = reflect.TypeFor[model.Namespace]()
	grantType     = reflect.TypeFor[Grant]()
	privilegeType = reflect.TypeFor[model.Privilege]()
)

// isText reports whether a type parses itself, as durations and sizes do.
func isText(kind reflect.Type) bool {
	return reflect.PointerTo(kind).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
