package storage

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"icebroker/internal/settings"
)

// Region returns the region for which S3 requests are signed.
func Region(config *settings.Storage) string {
	switch {
	case config.Region != "":
		return config.Region
	case config.Provider() == settings.ProviderR2:
		return "auto"
	case config.AccessKeyID == "":
		return cmp.Or(os.Getenv("AWS_REGION"), "us-east-1")
	}
	return "us-east-1"
}

// OnAWS reports whether an S3 store is Amazon's own, as opposed to a compatible one.
func OnAWS(config *settings.Storage) bool {
	endpoint := serverEndpoint(config)
	return endpoint == "" || strings.HasSuffix(endpoint, ".amazonaws.com") || strings.HasSuffix(endpoint, ".amazonaws.com.cn")
}

// awsConfig takes nothing from the server's environment but an identity, and that only if the settings have no keys.
func awsConfig(configured *settings.Storage) (aws.Config, error) {
	client, err := HTTPClient(configured)
	if err != nil {
		return aws.Config{}, err
	}
	base := aws.Config{Region: Region(configured), HTTPClient: client, Retryer: newRetryer}
	if configured.AccessKeyID != "" {
		base.Credentials = credentials.NewStaticCredentialsProvider(configured.AccessKeyID, string(configured.SecretAccessKey), "")
		return base, nil
	}
	ambient, err := config.LoadDefaultConfig(context.Background(), config.WithDefaultRegion(base.Region))
	base.Credentials = ambient.Credentials
	return base, err
}

func newRetryer() aws.Retryer {
	standard := retry.NewStandard(func(o *retry.StandardOptions) {
		o.RateLimiter = ratelimit.None
		o.MaxBackoff = time.Second
	})
	return retry.AddWithErrorCodes(standard, "ConditionalRequestConflict")
}

// NewSTS returns a client of the token service for an S3 store. Compatible stores serve it on their own endpoint.
func NewSTS(config *settings.Storage) (*sts.Client, error) {
	base, err := awsConfig(config)
	if err != nil {
		return nil, err
	}
	endpoint := config.Vending.Endpoint
	if endpoint == "" && !OnAWS(config) {
		endpoint = serverEndpoint(config)
	}
	return sts.NewFromConfig(base, func(o *sts.Options) { o.BaseEndpoint = Optional(endpoint) }), nil
}

// S3Config returns the server's identity at an S3 store. Without keys it is the role, if there is one: the bucket
// may be in an account that trusts the server with nothing else.
func S3Config(config *settings.Storage) (aws.Config, error) {
	base, err := awsConfig(config)
	if err != nil || config.AccessKeyID != "" || config.Vending == nil || config.Vending.RoleARN == "" {
		return base, err
	}
	tokens, err := NewSTS(config)
	if err != nil {
		return base, err
	}
	role := stscreds.NewAssumeRoleProvider(tokens, config.Vending.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID, o.Duration = "icebroker", Optional(config.Vending.ExternalID), time.Hour
	})
	base.Credentials = aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute })
	return base, nil
}
