package settings

import (
	"slices"

	"icebroker/internal/location"
)

// Storage says where a catalog's files may be, how the server reaches them, and how engines get credentials.
// Its locations are in at most one cloud, besides any on local disks or HDFS.
type Storage struct {
	// Warehouse is the base of default locations.
	Warehouse string `json:"warehouse,omitempty"`
	// AllowedLocations are the other directories in which tables may keep files.
	AllowedLocations []string `json:"allowed-locations,omitempty"`

	// Endpoint is the store's URL, if it is not the cloud's usual one. Engines are told it.
	Endpoint string `json:"endpoint,omitempty" secret:"binding"`
	// InternalEndpoint is the URL that the server uses, if it differs. Engines never see it.
	InternalEndpoint string `json:"internal-endpoint,omitempty" secret:"binding"`
	// TLS is how the server trusts an endpoint with a private certificate authority.
	TLS *TLS `json:"tls,omitempty"`

	// Region is the bucket's, on S3 and OSS.
	Region string `json:"region,omitempty"`
	// PathStyleAccess puts the bucket in the URL's path, as most S3-compatible stores need.
	PathStyleAccess bool `json:"path-style-access,omitempty"`
	// AccessKeyID is the server's identity on S3 and OSS. On S3 it may be omitted, for the server's own AWS identity.
	AccessKeyID string `json:"access-key-id,omitempty" secret:"binding"`
	// SecretAccessKey goes with AccessKeyID.
	SecretAccessKey Secret `json:"secret-access-key,omitempty" secret:"value"`
	// KMSKey is the ARN of the AWS KMS key with which the server and engines encrypt new files.
	KMSKey string `json:"kms-key,omitempty"`
	// AllowedKMSKeys are the ARNs of other keys that vended credentials may use, such as the bucket's default key.
	AllowedKMSKeys []string `json:"allowed-kms-keys,omitempty"`

	// ServiceAccountKey is the text of a Google service account's JSON key. Omitted: the server's own Google identity.
	ServiceAccountKey Secret `json:"service-account-key,omitempty" secret:"value"`
	// ServiceAccount is the e-mail address of a Google service account to impersonate.
	ServiceAccount string `json:"service-account,omitempty"`
	// ProjectID is the Google project that engines are told.
	ProjectID string `json:"project-id,omitempty"`
	// Anonymous sends no Google credentials, for an emulator.
	Anonymous bool `json:"anonymous,omitempty"`

	// TenantID is the Microsoft Entra tenant of the storage account.
	TenantID string `json:"tenant-id,omitempty"`
	// ClientID names an Entra application. Omitted, like AccountKey: the server's own Azure identity.
	ClientID string `json:"client-id,omitempty" secret:"binding"`
	// ClientSecret goes with ClientID.
	ClientSecret Secret `json:"client-secret,omitempty" secret:"value"`
	// AuthorityHost is Entra's URL in a sovereign cloud.
	AuthorityHost string `json:"authority-host,omitempty" secret:"binding"`
	// AccountKey is an Azure storage account's shared key, in place of an Entra identity.
	AccountKey Secret `json:"account-key,omitempty" secret:"value"`

	// HDFS is how the server reaches hdfs:// locations.
	HDFS *HDFS `json:"hdfs,omitempty"`

	// Vending is how engines get credentials. Omitted: a request for them is refused.
	Vending *Vending `json:"vending,omitempty"`
	// Notes change nothing. They keep the fields of Polaris's StorageConfigInfo that have no meaning here, by its
	// names: storageName, userArn, kmsUnavailable, multiTenantAppName, consentUrl and hierarchical.
	Notes map[string]string `json:"notes,omitempty"`
}

// The credential providers.
const (
	ProviderSTS   = "sts"
	ProviderSign  = "sign"
	ProviderR2    = "r2"
	ProviderGCS   = "gcs"
	ProviderAzure = "azure"
	ProviderOSS   = "oss"
	ProviderRelay = "relay"
	ProviderNone  = "none"
)

// Vending chooses how engines get credentials for one table.
type Vending struct {
	// Provider is one of the Provider constants.
	Provider string `json:"provider"`
	// Lifetime is how long a credential lasts: an hour by default. Google decides its own.
	Lifetime Duration `json:"lifetime,omitempty"`
	// Endpoint is the URL of the service that mints credentials, if it is not the provider's usual one.
	Endpoint string `json:"endpoint,omitempty" secret:"binding"`
	// RoleARN is the role to assume, for sts and oss. A server without keys also assumes it for its own S3 requests.
	RoleARN string `json:"role-arn,omitempty"`
	// ExternalID is the one that the role's trust policy demands.
	ExternalID string `json:"external-id,omitempty"`
	// AccountID is the Cloudflare account, for r2.
	AccountID string `json:"account-id,omitempty"`
	// APIToken is not used, because R2 credentials are signed with SecretAccessKey. Stored settings may hold one.
	APIToken Secret `json:"api-token,omitempty" secret:"value"`
	// Jurisdiction is an R2 bucket's, such as eu, if it has one.
	Jurisdiction string `json:"jurisdiction,omitempty"`
}

// Locations lists the warehouse and the other allowed locations.
func (s *Storage) Locations() []string {
	if s.Warehouse == "" {
		return s.AllowedLocations
	}
	return append([]string{s.Warehouse}, s.AllowedLocations...)
}

// Provider returns the declared provider, or "".
func (s *Storage) Provider() string {
	if s.Vending == nil {
		return ""
	}
	return s.Vending.Provider
}

// Cloud returns the canonical scheme of the locations in an object store, or "" if there are none.
func (s *Storage) Cloud() string {
	schemes := s.schemes()
	if i := slices.IndexFunc(schemes, IsCloud); i >= 0 {
		return schemes[i]
	}
	return ""
}

// IsCloud reports whether a canonical scheme is an object store's.
func IsCloud(scheme string) bool { return scheme != location.File && scheme != location.HDFS }

// UsesServerIdentity reports whether the settings would use the server's ambient identity or name its files.
func (s *Storage) UsesServerIdentity() bool {
	return s.HDFS.usesServerIdentity() || slices.ContainsFunc(s.schemes(), func(scheme string) bool {
		switch scheme {
		case location.S3:
			return s.AccessKeyID == ""
		case location.GCS:
			return s.ServiceAccountKey == "" && !s.Anonymous
		case location.Azure:
			return s.ClientSecret == "" && s.AccountKey == ""
		}
		return scheme == location.File
	})
}

// schemes lists the scheme of each valid location.
func (s *Storage) schemes() []string {
	var schemes []string
	for _, text := range s.Locations() {
		if parsed, err := location.Parse(text); err == nil {
			schemes = append(schemes, parsed.Scheme)
		}
	}
	return schemes
}
