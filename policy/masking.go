package policy

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

var secretType = reflect.TypeFor[settings.Secret]()

// bindingKeys are the settings that say where a secret is sent, or whose it is.
var bindingKeys = strings.Fields(`uri url issuer token-uri sts-endpoint endpoint internal-endpoint authority-host hive-site
	ca server-name access-key-id client-id user`)

// MaskSecrets returns a deep copy of some settings in which each secret that is set is settings.Masked.
func MaskSecrets[T any](config *T) *T {
	masked := deepCopy(config)
	eachString(reflect.ValueOf(masked), nil, func(_ []string, value reflect.Value) {
		if value.Type() == secretType && !value.IsZero() {
			value.SetString(settings.Masked)
		}
	})
	return masked
}

// KeepSecrets returns a deep copy of next in which each settings.Masked is replaced by the secret that old has. A secret
// is never carried over to a new endpoint, where whoever made the change could read it. old may be nil.
func KeepSecrets(old, next *model.CatalogSettings) (*model.CatalogSettings, settings.Problems) {
	old, next = deepCopy(orZero(old)), deepCopy(next)
	var problems settings.Problems
	problems.Nest(keepWithin(old.Connection, next.Connection), "connection")
	keepStorage := func(storage *settings.Storage, path ...string) {
		if storage != nil {
			problems.Nest(keepWithin(predecessor(old, storage), storage), path...)
		}
	}
	keepStorage(next.Storage, "storage")
	for i := range next.MoreStorage {
		keepStorage(&next.MoreStorage[i], "more-storage", strconv.Itoa(i))
	}
	for i, confined := range next.Namespaces {
		keepStorage(confined.Storage, "namespaces", strconv.Itoa(i), "storage")
	}
	return next, problems
}

// KeepRealmSecrets is KeepSecrets for a realm's settings.
func KeepRealmSecrets(old, next *model.RealmSettings) (*model.RealmSettings, settings.Problems) {
	old, next = deepCopy(orZero(old)), deepCopy(orZero(next))
	var problems settings.Problems
	problems.Nest(keepWithin(old.OPA, next.OPA), "opa")
	for _, name := range slices.Sorted(maps.Keys(next.OIDC)) {
		before, provider := old.OIDC[name], next.OIDC[name]
		problems.Nest(keepWithin(&before, &provider), "oidc", name)
		next.OIDC[name] = provider
	}
	return next, problems
}

// predecessor finds the stored settings that a storage continues: those that share a location with it, or the only ones.
func predecessor(old *model.CatalogSettings, storage *settings.Storage) *settings.Storage {
	candidates := old.Storages()
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(candidate *settings.Storage) bool {
			return len(intersect(candidate.Locations(), storage.Locations())) == 0
		})
	}
	if len(candidates) == 0 {
		return nil
	}
	// An Azure location names the host that gets the credential.
	if hosts := azureHosts(storage); len(intersect(hosts, azureHosts(candidates[0]))) < len(hosts) {
		return nil
	}
	return candidates[0]
}

func azureHosts(storage *settings.Storage) (hosts []string) {
	for _, text := range storage.Locations() {
		if parsed, err := location.Parse(text); err == nil && parsed.Scheme == location.Azure {
			hosts = append(hosts, parsed.Host[strings.LastIndexByte(parsed.Host, '@')+1:])
		}
	}
	return hosts
}

// keepWithin fills in one group of settings, all of whose secrets go to the same few endpoints.
func keepWithin[T any](old, next *T) (problems settings.Problems) {
	secrets, oldBindings := survey(old)
	_, newBindings := survey(next)
	eachString(reflect.ValueOf(next), nil, func(path []string, value reflect.Value) {
		if value.Type() != secretType || value.String() != settings.Masked {
			return
		}
		stored := secrets[strings.Join(path, "/")]
		if stored != "" && maps.Equal(oldBindings, newBindings) {
			value.SetString(stored)
			return
		}
		problems.Nest(settings.Problems{{Message: "give the secret again: none is stored for this endpoint and identity"}}, path...)
	})
	return problems
}

func survey(group any) (secrets, bindings map[string]string) {
	secrets, bindings = map[string]string{}, map[string]string{}
	eachString(reflect.ValueOf(group), nil, func(path []string, value reflect.Value) {
		if value.Type() == secretType {
			secrets[strings.Join(path, "/")] = value.String()
		} else if !value.IsZero() && slices.Contains(bindingKeys, path[len(path)-1]) {
			bindings[strings.Join(path, "/")] = value.String()
		}
	})
	return secrets, bindings
}

// eachString visits the strings beneath a pointer, with the keys that lead to each. visit may set them.
func eachString(value reflect.Value, path []string, visit func(path []string, value reflect.Value)) {
	path = slices.Clip(path)
	switch value.Kind() {
	case reflect.String:
		visit(path, value)
	case reflect.Pointer:
		eachString(value.Elem(), path, visit)
	case reflect.Slice:
		for i := range value.Len() {
			eachString(value.Index(i), append(path, strconv.Itoa(i)), visit)
		}
	case reflect.Map:
		for _, key := range value.MapKeys() {
			element := reflect.New(value.Type().Elem()).Elem()
			element.Set(value.MapIndex(key))
			eachString(element, append(path, key.String()), visit)
			value.SetMapIndex(key, element)
		}
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
				eachString(inner, append(path, key), visit)
			} else {
				eachString(inner, path, visit)
			}
		}
	default:
	}
}

func deepCopy[T any](original *T) (copied *T) {
	if err := json.Unmarshal(encode(original), &copied); err != nil {
		panic(err) // the model's types decode what they encode
	}
	return copied
}

func orZero[T any](value *T) *T {
	if value == nil {
		return new(T)
	}
	return value
}
