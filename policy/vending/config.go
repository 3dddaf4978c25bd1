package vending

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// clientConfig lists all that engines are told about a store.
func clientConfig(storageSettings *settings.Storage) map[string]string {
	config := map[string]string{}
	endpoint := storage.Endpoint(storageSettings)
	switch storageSettings.Cloud() {
	case location.S3:
		config["s3.endpoint"] = endpoint
		// Engines that bring their own AWS keys keep their own region, unless the catalog names one.
		if cmp.Or(storageSettings.Region, endpoint) != "" || minters[storageSettings.Provider()] != nil {
			config["s3.region"], config["client.region"] = storage.Region(storageSettings), storage.Region(storageSettings)
		}
		if storageSettings.PathStyleAccess {
			config["s3.path-style-access"] = "true"
		}
		if storageSettings.KMSKey != "" {
			config["s3.sse.type"], config["s3.sse.key"] = "kms", storageSettings.KMSKey
		}
	case location.OSS:
		config["oss.endpoint"], config["s3.endpoint"] = endpoint, endpoint
		config["s3.region"], config["client.region"] = storageSettings.Region, storageSettings.Region
		config["s3.chunked-encoding-enabled"] = "false" // OSS refuses the aws-chunked uploads of Java's AWS SDK
		if !storageSettings.PathStyleAccess {
			config["s3.force-virtual-addressing"] = "true"
		}
	case location.GCS:
		config["gcs.service.host"], config["gcs.project-id"] = endpoint, storageSettings.ProjectID
	case location.Azure:
		dirs, _ := location.ParseSet(storageSettings.Locations()...)
		for _, dir := range dirs {
			if _, _, host := storage.AzureNames(dir); dir.Scheme == location.Azure {
				// Java takes its endpoint from the key with the host as a location spells it.
				config["adls.connection-string."+host], config["adls.connection-string."+storage.AzureBlobHost(host)] = endpoint, endpoint
			}
		}
	}
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
	return config
}

// commonConfig keeps what the stores agree on, because a table's settings can replace a key but not remove it.
func commonConfig(stores map[*settings.Storage]*store) map[string]string {
	common := map[string]string{}
	for _, s := range stores {
		maps.Copy(common, s.config)
	}
	for storageSettings, s := range stores {
		families := configFamilies[storageSettings.Cloud()]
		maps.DeleteFunc(common, func(key, value string) bool {
			family, _, _ := strings.Cut(key, ".")
			return slices.Contains(families, family) && s.config[key] != value
		})
	}
	return common
}

// configFamilies holds the first words of the keys that clients read for each scheme. Azure's keys name their account.
var configFamilies = map[string][]string{
	location.S3: {"s3", "client"}, location.OSS: {"s3", "client", "oss"}, location.GCS: {"gcs"},
}
