package managementapi

import (
	"cmp"
	"maps"
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
)

// storageInfo is the union of Polaris's kinds of StorageConfigInfo.
type storageInfo struct {
	Type             string   `json:"storageType"`
	AllowedLocations []string `json:"allowedLocations,omitempty"`
	StorageName      string   `json:"storageName,omitempty"`

	RoleARN          string   `json:"roleArn,omitempty"`
	ExternalID       string   `json:"externalId,omitempty"`
	UserARN          string   `json:"userArn,omitempty"`
	Region           string   `json:"region,omitempty"`
	Endpoint         string   `json:"endpoint,omitempty"`
	EndpointInternal string   `json:"endpointInternal,omitempty"`
	STSEndpoint      string   `json:"stsEndpoint,omitempty"`
	STSUnavailable   bool     `json:"stsUnavailable,omitzero"`
	PathStyleAccess  bool     `json:"pathStyleAccess,omitzero"`
	CurrentKMSKey    string   `json:"currentKmsKey,omitempty"`
	AllowedKMSKeys   []string `json:"allowedKmsKeys,omitempty"`
	EncryptionKeys   []string `json:"encryptionKeys,omitempty"`
	DecryptionKeys   []string `json:"decryptionKeys,omitempty"`
	KMSUnavailable   bool     `json:"kmsUnavailable,omitzero"`

	TenantID           *string `json:"tenantId,omitzero"`
	MultiTenantAppName string  `json:"multiTenantAppName,omitempty"`
	ConsentURL         string  `json:"consentUrl,omitempty"`
	Hierarchical       bool    `json:"hierarchical,omitzero"`

	ServiceAccount string `json:"gcsServiceAccount,omitempty"`
}

// storageTypes names each cloud as Polaris would. OSS speaks S3's protocol, and HDFS has no credentials, like FILE.
var storageTypes = map[string]string{location.S3: "S3", location.OSS: "S3", location.GCS: "GCS", location.Azure: "AZURE", "": "FILE"}

// notes are the fields that are kept only to be shown again.
func (i *storageInfo) notes() (texts map[string]*string, flags map[string]*bool) {
	return map[string]*string{"storageName": &i.StorageName, "userArn": &i.UserARN, "multiTenantAppName": &i.MultiTenantAppName, "consentUrl": &i.ConsentURL},
		map[string]*bool{"kmsUnavailable": &i.KMSUnavailable, "hierarchical": &i.Hierarchical}
}

func fromStorage(storage *settings.Storage) *storageInfo {
	storage = cmp.Or(storage, &settings.Storage{})
	info := &storageInfo{Type: storageTypes[storage.Cloud()], AllowedLocations: storage.Locations()}
	texts, flags := info.notes()
	for key, field := range texts {
		*field = storage.Notes[key]
	}
	for key, field := range flags {
		*field = storage.Notes[key] == "true"
	}
	switch vending := cmp.Or(storage.Vending, &settings.Vending{}); info.Type {
	case "S3":
		info.Region, info.Endpoint, info.EndpointInternal = storage.Region, storage.Endpoint, storage.InternalEndpoint
		info.PathStyleAccess, info.CurrentKMSKey, info.AllowedKMSKeys = storage.PathStyleAccess, storage.KMSKey, storage.AllowedKMSKeys
		info.RoleARN, info.ExternalID, info.STSEndpoint = vending.RoleARN, vending.ExternalID, vending.Endpoint
		info.STSUnavailable = withoutSTS(vending.Provider)
	case "AZURE":
		info.TenantID = new(storage.TenantID)
	case "GCS":
		info.ServiceAccount = storage.ServiceAccount
	}
	return info
}

func withoutSTS(provider string) bool {
	return provider == settings.ProviderNone || provider == settings.ProviderSign
}

func (i *storageInfo) apply(storage *settings.Storage) error {
	storage.AllowedLocations = withoutWarehouse(storage.Warehouse, i.AllowedLocations)
	if _, err := location.ParseSet(storage.Locations()...); err != nil {
		return err
	}
	if fits := storageTypes[storage.Cloud()]; i.Type != fits && len(storage.Locations()) > 0 {
		return fault.BadRequest.New("storageType is %q, but the locations are those of %s", i.Type, fits)
	}
	i.applyNotes(storage)
	switch i.Type {
	case "S3":
		i.applyS3(storage)
	case "AZURE":
		storage.TenantID = *cmp.Or(i.TenantID, new(""))
	case "GCS":
		storage.ServiceAccount = i.ServiceAccount
	}
	if provider := map[string]string{"AZURE": settings.ProviderAzure, "GCS": settings.ProviderGCS}[i.Type]; provider != "" && storage.Vending == nil {
		storage.Vending = &settings.Vending{Provider: provider}
	}
	return nil
}

func (i *storageInfo) applyNotes(storage *settings.Storage) {
	notes := map[string]string{}
	maps.Copy(notes, storage.Notes)
	texts, flags := i.notes()
	for key, field := range texts {
		notes[key] = *field
	}
	for key, field := range flags {
		notes[key] = map[bool]string{true: "true"}[*field]
	}
	maps.DeleteFunc(notes, func(_, value string) bool { return value == "" })
	storage.Notes = notes
}

func (i *storageInfo) applyS3(storage *settings.Storage) {
	storage.Region, storage.Endpoint, storage.InternalEndpoint = i.Region, i.Endpoint, i.EndpointInternal
	storage.PathStyleAccess, storage.KMSKey = i.PathStyleAccess, i.CurrentKMSKey
	storage.AllowedKMSKeys = slices.Concat(i.AllowedKMSKeys, i.EncryptionKeys, i.DecryptionKeys)

	vending := cmp.Or(storage.Vending, &settings.Vending{})
	vending.RoleARN, vending.ExternalID, vending.Endpoint = i.RoleARN, i.ExternalID, i.STSEndpoint
	switch {
	case vending.Provider != "" && withoutSTS(vending.Provider) == i.STSUnavailable:
	case i.STSUnavailable:
		vending.Provider = settings.ProviderNone
	case i.RoleARN+i.STSEndpoint+i.Endpoint+i.EndpointInternal == "":
		vending = nil // AWS mints nothing without a role
	case storage.Cloud() == location.OSS:
		vending.Provider = settings.ProviderOSS
	default:
		vending.Provider = settings.ProviderSTS
	}
	storage.Vending = vending
}
