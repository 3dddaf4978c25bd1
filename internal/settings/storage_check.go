package settings

import (
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"icebroker/internal/location"
)

var (
	// providerClouds says which storage each provider serves; "" is any.
	providerClouds = map[string]string{
		ProviderSTS: location.S3, ProviderSign: location.S3, ProviderR2: location.S3, ProviderGCS: location.GCS,
		ProviderAzure: location.Azure, ProviderOSS: location.OSS, ProviderRelay: "", ProviderNone: "",
	}
	hostLabel = regexp.MustCompile(`^[\w-]*$`)
	azureHost = regexp.MustCompile(`^[\w-]+@[\w-]+\.[\w.-]+$`)
	kmsKeyARN = regexp.MustCompile(`^arn:[\w-]+:kms:[\w-]*:\d*:key/[\w-]+$`)
)

// Check returns every mistake in the settings.
func (s *Storage) Check() Problems {
	var problems Problems
	s.checkLocations(&problems)
	checkServiceURL(&problems, "endpoint", s.Endpoint)
	checkServiceURL(&problems, "internal-endpoint", s.InternalEndpoint)
	checkServiceURL(&problems, "authority-host", s.AuthorityHost)
	if len(s.schemes()) == len(s.Locations()) {
		s.checkStrayKeys(&problems)
	}
	switch s.Cloud() {
	case location.S3, location.OSS:
		s.checkS3(&problems)
	case location.GCS:
		s.checkGCS(&problems)
	case location.Azure:
		s.checkAzure(&problems)
	}
	problems.Nest(s.HDFS.check(), "hdfs")
	if s.Vending != nil {
		problems.Nest(s.checkVending(), "vending")
	}
	return problems
}

func (s *Storage) checkLocations(problems *Problems) {
	if len(s.Locations()) == 0 && s.Provider() != ProviderRelay && s.Provider() != ProviderNone {
		problems.Add("warehouse", "a warehouse is required, such as s3://bucket/lake or file:///srv/lake")
	}
	if s.Warehouse != "" {
		problems.Nest(checkStorageLocation(s.Warehouse, s.Cloud()), "warehouse")
	}
	for i, text := range s.AllowedLocations {
		problems.Nest(checkStorageLocation(text, s.Cloud()), "allowed-locations", strconv.Itoa(i))
	}
}

func checkStorageLocation(text, cloud string) (problems Problems) {
	switch parsed, err := location.ParseExact(text); {
	case err != nil:
		problems.Add("", "%v", err)
	case IsCloud(parsed.Scheme) && parsed.Scheme != cloud:
		problems.Add("", "these settings are for %s://; give %s its own entry under more-storage", cloud, text)
	case parsed.Scheme == location.Azure && !azureHost.MatchString(parsed.Host):
		problems.Add("", "write an Azure location as abfss://container@account.dfs.core.windows.net/path")
	case parsed.Scheme == location.S3 && strings.HasPrefix(parsed.Host, "arn:"):
		problems.Add("", "an S3 access point's ARN is not supported as a location; name the bucket")
	case parsed.Scheme != location.Azure && IsCloud(parsed.Scheme) && strings.ContainsAny(parsed.Host, ":@[]"):
		problems.Add("", "a location names a bucket; a host and port belong in endpoint, and keys in their own settings")
	}
	return problems
}

func checkServiceURL(problems *Problems, key, text string) {
	if text == "" {
		return
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		parsed.User != nil || strings.ContainsAny(text, "?#") {
		problems.Add(key, "it must be a URL such as https://host:9000, with no password or query")
	}
}

// checkStrayKeys refuses settings that would be ignored, since the server's own identity might be used in their place.
func (s *Storage) checkStrayKeys(problems *Problems) {
	refuse := func(set map[string]bool, clouds ...string) {
		for _, key := range slices.Sorted(maps.Keys(set)) {
			if set[key] && !slices.Contains(clouds, s.Cloud()) {
				problems.Add(key, "it applies only to %s:// locations, and there is none here", strings.Join(clouds, ":// and "))
			}
		}
	}
	refuse(map[string]bool{"access-key-id": s.AccessKeyID != "", "secret-access-key": s.SecretAccessKey != ""}, location.S3, location.OSS)
	refuse(map[string]bool{"kms-key": s.KMSKey != "", "allowed-kms-keys": len(s.AllowedKMSKeys) > 0}, location.S3)
	refuse(map[string]bool{
		"service-account-key": s.ServiceAccountKey != "", "service-account": s.ServiceAccount != "", "anonymous": s.Anonymous,
	}, location.GCS)
	refuse(map[string]bool{"client-id": s.ClientID != "", "client-secret": s.ClientSecret != "", "account-key": s.AccountKey != ""}, location.Azure)
}

func (s *Storage) checkS3(problems *Problems) {
	needsKeys := s.Cloud() == location.OSS || s.Provider() == ProviderR2
	switch {
	case s.AccessKeyID == "" && (s.SecretAccessKey != "" || needsKeys):
		problems.Add("access-key-id", "it is required, with secret-access-key")
	case s.AccessKeyID != "" && s.SecretAccessKey == "":
		problems.Add("secret-access-key", "it is required with access-key-id")
	}
	if !hostLabel.MatchString(s.Region) || s.Cloud() == location.OSS && (s.Region == "" || strings.HasPrefix(s.Region, "oss-")) {
		problems.Add("region", "it must be a region's id, such as us-east-1 on S3 or cn-hangzhou on OSS")
	}
	const wantARN = "it must be a key's ARN, such as arn:aws:kms:us-east-1:111122223333:key/ID; a policy cannot name an alias"
	if s.KMSKey != "" && !kmsKeyARN.MatchString(s.KMSKey) {
		problems.Add("kms-key", wantARN)
	}
	for i, key := range s.AllowedKMSKeys {
		if !kmsKeyARN.MatchString(key) {
			problems.Nest(Problems{{Message: wantARN}}, "allowed-kms-keys", strconv.Itoa(i))
		}
	}
}

func (s *Storage) checkGCS(problems *Problems) {
	if s.ServiceAccountKey != "" && !isServiceAccountKey(s.ServiceAccountKey) {
		problems.Add("service-account-key", "it must be the text of a service account's JSON key; in a file, write ${file:PATH}")
	}
	if s.ServiceAccount != "" && !strings.Contains(s.ServiceAccount, "@") {
		problems.Add("service-account", "it must be an e-mail address, such as lake@project.iam.gserviceaccount.com")
	}
	if s.Anonymous && (s.ServiceAccountKey != "" || s.ServiceAccount != "" || s.Provider() == ProviderGCS) {
		problems.Add("anonymous", "it cannot go with a service account or with the provider gcs")
	}
}

func (s *Storage) checkAzure(problems *Problems) {
	if _, err := base64.StdEncoding.DecodeString(string(s.AccountKey)); err != nil {
		problems.Add("account-key", "it must be in base64, as Azure shows it")
	}
	if s.ClientID == "" && s.ClientSecret == "" {
		return
	}
	if s.AccountKey != "" {
		problems.Add("account-key", "set either account-key, or client-id and client-secret")
	}
	if s.TenantID == "" || s.ClientID == "" || s.ClientSecret == "" {
		problems.Add("", "an Entra application needs all of tenant-id, client-id and client-secret")
	}
}

func (s *Storage) checkVending() (problems Problems) {
	v := s.Vending
	switch cloud, known := providerClouds[v.Provider]; {
	case !known:
		problems.Add("provider", "%q is not one of %s", v.Provider, strings.Join(slices.Sorted(maps.Keys(providerClouds)), ", "))
	case cloud != "" && cloud != s.Cloud():
		problems.Add("provider", "%s serves %s:// locations, and there is none here", v.Provider, cloud)
	}
	checkServiceURL(&problems, "endpoint", v.Endpoint)
	if lifetime := v.Lifetime.Or(time.Hour); lifetime < 15*time.Minute || lifetime > 12*time.Hour {
		problems.Add("lifetime", "it must be between 15m and 12h")
	}
	onAWS := v.Provider == ProviderSTS && s.Endpoint == "" && s.InternalEndpoint == "" && v.Endpoint == ""
	if v.RoleARN == "" && (onAWS || v.Provider == ProviderOSS) {
		problems.Add("role-arn", "it is required: the role to assume, whose access each credential narrows to one table")
	}
	if v.Provider == ProviderR2 && v.AccountID == "" {
		problems.Add("account-id", "the provider r2 needs it")
	}
	if !hostLabel.MatchString(v.AccountID + v.Jurisdiction) {
		problems.Add("", "account-id and jurisdiction may hold only letters, digits and hyphens")
	}
	return problems
}
