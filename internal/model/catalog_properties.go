package model

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"icebroker/internal/fault"
)

// The properties of a catalog that change what it does. Their names are Polaris's and Iceberg's.
const (
	polarisPrefix       = "polaris.config."
	PurgeProperty       = polarisPrefix + "drop-with-purge.enabled"
	tableDefaultPrefix  = "table-default."
	tableOverridePrefix = "table-override."
)

// polarisEquivalents holds Polaris's other settings at the value that describes what icebroker does anyway.
var polarisEquivalents = map[string]string{
	"allow-federated-catalogs-credential-vending":    "true",
	"cleanup.on.catalog.drop":                        "false",
	"cleanup.on.namespace.drop":                      "false",
	"enable-fine-grained-update-table-privileges":    "true",
	"enable-sub-catalog-rbac-for-federated-catalogs": "true",
	"enable.credential.vending":                      "true",
	"list-pagination-enabled":                        "true",
	"purge-view-metadata-on-drop":                    "false",
}

// secretProperty matches the keys under which Polaris's users keep secrets among a catalog's properties.
var secretProperty = regexp.MustCompile(`(?i)(secret|passw(or)?d|credential$|token$|sas-token|[._-]key$|authorization$)`)

// IsSecretProperty reports whether a property's key suggests that its value is a secret.
func IsSecretProperty(key string) bool { return secretProperty.MatchString(key) }

// AllowsPurge reads PurgeProperty as Polaris does, also under its older name, except that it is true unless it is set.
func (c *Catalog) AllowsPurge() bool {
	older := strings.TrimPrefix(PurgeProperty, polarisPrefix)
	return strings.EqualFold(cmp.Or(c.Properties[PurgeProperty], c.Properties[older], "true"), "true")
}

// NewTableProperties returns the properties of a new table whose creator asked for some. It leaves out the catalog's
// secrets, which every reader of the table would see.
func (c *Catalog) NewTableProperties(asked map[string]string) map[string]string {
	properties := map[string]string{}
	addPrefixed := func(prefix string) {
		for key, value := range c.Properties {
			if name, found := strings.CutPrefix(key, prefix); found && !IsSecretProperty(key) {
				properties[name] = value
			}
		}
	}
	addPrefixed(tableDefaultPrefix)
	maps.Copy(properties, asked)
	addPrefixed(tableOverridePrefix)
	return properties
}

// CheckProperties refuses a setting that would be ignored. One that old, which may be nil, already has is let through,
// so that a catalog that was stored with it can still be changed.
func (c *Catalog) CheckProperties(old *Catalog) error {
	for _, key := range slices.Sorted(maps.Keys(c.Properties)) {
		if old != nil && old.Properties[key] == c.Properties[key] {
			continue
		}
		if problem := c.whyIgnored(key); problem != "" {
			return fault.BadRequest.New("Catalog %s: the property %s %s", c.Name, key, problem)
		}
	}
	return nil
}

func (c *Catalog) whyIgnored(key string) string {
	setting, isPolaris := strings.CutPrefix(key, polarisPrefix)
	value, equivalent := strings.ToLower(c.Properties[key]), polarisEquivalents[setting]
	switch {
	case !isPolaris && !strings.HasPrefix(key, tableDefaultPrefix) && !strings.HasPrefix(key, tableOverridePrefix):
	case len(c.Mounts) > 0:
		return "has no effect on a catalog of mounts; set it on the catalogs that are mounted"
	case !isPolaris:
	case key == PurgeProperty:
		if value != "true" && value != "false" {
			return "must be true or false"
		}
	case equivalent == "":
		return "is a setting of Polaris that icebroker does not have; remove it"
	case value != equivalent:
		return "can only be " + equivalent + " in icebroker"
	}
	return ""
}
