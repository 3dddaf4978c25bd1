package engines

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/location"
)

// The first releases of Trino with each feature. Trino refuses a property that it does not know.
const (
	trinoVendsOnS3     = 439
	trinoDropsHadoop   = 458
	trinoNests         = 465
	trinoVendsOnGCS    = 480
	trinoVendsOnAzure  = 481
	trinoSendsHeaders  = 481
	trinoLatestVersion = 1 << 30
)

func (t Target) trino() (*Settings, error) {
	const rest = "iceberg.rest-catalog."
	version := cmp.Or(t.TrinoVersion, trinoLatestVersion)
	s := &Settings{Properties: t.trinoStorage(version), Notes: []string{"Save as etc/catalog/" + strings.ToLower(t.Alias) + ".properties."}}
	maps.Copy(s.Properties, map[string]string{
		"connector.name": "iceberg", "iceberg.catalog.type": "rest", rest + "uri": t.uri(), rest + "warehouse": t.Name,
		rest + "security": "OAUTH2", rest + "oauth2.credential": t.ClientID + ":" + t.ClientSecret,
	})
	feature := func(wanted bool, since int, key, value, what, otherwise string) {
		if wanted && version >= since {
			s.Properties[rest+key] = value
			s.Notes = append(s.Notes, fmt.Sprintf("%s: %s needs Trino %d or later.", what, rest+key, since))
		} else if wanted {
			s.Notes = append(s.Notes, fmt.Sprintf("%s need Trino %d or later: %s.", what, since, otherwise))
		}
	}
	vending := func(cloud string, since int, schemes ...string) {
		feature(t.vendsOn(schemes...), since, "vended-credentials-enabled", "true", "Vended credentials on "+cloud, "add Trino's own storage keys")
	}
	vending("S3", trinoVendsOnS3, location.S3, "")
	vending("GCS", trinoVendsOnGCS, location.GCS)
	vending("Azure", trinoVendsOnAzure, location.Azure)
	feature(t.Mounts, trinoNests, "nested-namespace-enabled", "true", "Nested namespaces", "only tables directly in a mount are reachable")
	feature(t.Realm != "", trinoSendsHeaders, "http-headers", realmHeader+": "+t.Realm, "Realms", "")
	switch {
	case t.Realm != "" && version < trinoSendsHeaders:
		return nil, fault.BadRequest.New("Trino can name a realm from release %d on", trinoSendsHeaders)
	case strings.Contains(t.ClientID+t.ClientSecret+t.Name, "${"):
		return nil, fault.BadRequest.New("Trino would read the ${ in this credential or catalog name as a reference to a variable")
	}
	s.Notes = append(s.Notes, t.storageNotes(false)...)
	if stores := t.storesOn(location.S3); slices.ContainsFunc(stores, func(s Store) bool { return s.Endpoint != stores[0].Endpoint }) {
		s.Notes = append(s.Notes, "A Trino catalog reaches one S3 endpoint, and this catalog has several: connect to the others' catalogs separately.")
	}
	if len(t.storesOn(location.OSS)) > 0 {
		s.Notes = append(s.Notes, "These settings do not let Trino open oss:// locations.")
	}
	s.Text = comments("#", s.Notes) + javaProperties(s.Properties)
	return s, nil
}

// trinoStorage repeats what other engines learn from the broker. Every release accepts the fs.native-* names.
func (t Target) trinoStorage(version int) map[string]string {
	properties := map[string]string{}
	if stores := append(t.storesOn(location.S3), t.storesOn("")...); len(stores) > 0 {
		properties["fs.native-s3.enabled"], properties["s3.endpoint"], properties["s3.region"] = "true", stores[0].Endpoint, stores[0].Region
		if stores[0].PathStyle {
			properties["s3.path-style-access"] = "true"
		}
	}
	if len(t.storesOn(location.GCS)) > 0 {
		properties["fs.native-gcs.enabled"] = "true"
	}
	if t.vendsOn(location.GCS) && version >= trinoVendsOnGCS {
		properties["gcs.auth-type"] = "APPLICATION_DEFAULT" // the default type does not start without a key
	}
	if stores := t.storesOn(location.Azure); len(stores) > 0 {
		properties["fs.native-azure.enabled"] = "true"
		if version >= trinoVendsOnAzure {
			properties["azure.endpoint"] = stores[0].AzureDomain
		}
	}
	if len(t.storesOn(location.HDFS, location.File)) > 0 {
		properties["fs.hadoop.enabled"] = "true"
	} else if version < trinoDropsHadoop {
		properties["fs.hadoop.enabled"] = "false"
	}
	maps.DeleteFunc(properties, func(_, value string) bool { return value == "" })
	return properties
}
