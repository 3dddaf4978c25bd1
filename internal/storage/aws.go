package storage

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"icebroker/internal/settings"
)

// Region returns the region for which S3 requests are signed.
func Region(storageSettings *settings.Storage) string {
	switch {
	case storageSettings.Region != "":
		return storageSettings.Region
	case storageSettings.Provider() == settings.ProviderR2:
		return "auto"
	case storageSettings.AccessKeyID == "":
		return cmp.Or(os.Getenv("AWS_REGION"), "us-east-1")
	}
	return "us-east-1"
}

// OnAWS reports whether an S3 store is Amazon's own, as opposed to a compatible one.
func OnAWS(storageSettings *settings.Storage) bool {
	endpoint := serverEndpoint(storageSettings)
	return endpoint == "" || strings.HasSuffix(endpoint, ".amazonaws.com") || strings.HasSuffix(endpoint, ".amazonaws.com.cn")
}

// s3Identity has a role only if the settings have no keys: the bucket may then be in an account that trusts the server
// with nothing else. Compatible stores serve STS on their own endpoint.
func s3Identity(storageSettings *settings.Storage) (AWSIdentity, error) {
	client, err := HTTPClient(storageSettings)
	vending := cmp.Or(storageSettings.Vending, new(settings.Vending))
	identity := AWSIdentity{
		Region: Region(storageSettings), AccessKeyID: storageSettings.AccessKeyID, SecretAccessKey: storageSettings.SecretAccessKey,
		STSEndpoint: vending.Endpoint, Client: client, Retryer: newRetryer(),
	}
	if identity.STSEndpoint == "" && !OnAWS(storageSettings) {
		identity.STSEndpoint = serverEndpoint(storageSettings)
	}
	if storageSettings.AccessKeyID == "" {
		identity.Role = AWSRole{ARN: vending.RoleARN, ExternalID: vending.ExternalID}
	}
	return identity, err
}

func newRetryer() aws.Retryer {
	standard := retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.MaxBackoff = time.Second
	})
	return retry.AddWithErrorCodes(standard, "ConditionalRequestConflict")
}

// NewSTS returns a client of an S3 store's token service, which signs with the server's own keys.
func NewSTS(storageSettings *settings.Storage) (*sts.Client, error) {
	identity, err := s3Identity(storageSettings)
	if err != nil {
		return nil, err
	}
	return identity.sts()
}

// S3Config returns the SDK's configuration for an S3 store, with the server's identity there.
func S3Config(storageSettings *settings.Storage) (aws.Config, error) {
	identity, err := s3Identity(storageSettings)
	if err != nil {
		return aws.Config{}, err
	}
	keys, err := identity.Credentials()
	return aws.Config{Region: identity.Region, Credentials: keys, HTTPClient: identity.Client, Retryer: newRetryer}, err
}
