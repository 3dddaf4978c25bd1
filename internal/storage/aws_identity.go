package storage

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"icebroker/internal/settings"
)

// roleRenewal is how long before their expiry a role's credentials are renewed.
const roleRenewal = 5 * time.Minute

// AWSIdentity says who the server is at AWS, or at a service that takes AWS signatures.
type AWSIdentity struct {
	Region string
	// PinRegion makes the environment's own calls for keys, such as a web identity's, use Region too.
	PinRegion bool
	// Without AccessKeyID, the keys come from the server's environment. Nothing else does.
	AccessKeyID     string
	SecretAccessKey settings.Secret
	// Role, if set, is assumed with the keys.
	Role AWSRole

	// STSEndpoint is empty for Amazon's own token service.
	STSEndpoint string
	// Client makes the calls to STS. Retryer is nil for the SDK's default.
	Client  *http.Client
	Retryer aws.Retryer
}

// AWSRole is a role to assume. Only ARN is required.
type AWSRole struct {
	ARN, ExternalID, SessionName, SessionPolicy string
}

// UpstreamIdentity is the one that a connection's sigv4 settings describe.
func UpstreamIdentity(auth *settings.Auth, client *http.Client) AWSIdentity {
	return AWSIdentity{
		Region: auth.SigningRegion, PinRegion: true, AccessKeyID: auth.AccessKeyID, SecretAccessKey: auth.SecretAccessKey,
		Role:        AWSRole{ARN: auth.RoleARN, ExternalID: auth.ExternalID, SessionName: auth.RoleSessionName, SessionPolicy: auth.SessionPolicy},
		STSEndpoint: auth.STSEndpoint, Client: client,
	}
}

// Credentials returns those of the role, which renew themselves, or the keys if there is no role.
func (i AWSIdentity) Credentials() (aws.CredentialsProvider, error) {
	if i.Role.ARN == "" {
		return i.keys()
	}
	tokens, err := i.sts()
	if err != nil {
		return nil, err
	}
	role := stscreds.NewAssumeRoleProvider(tokens, i.Role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = cmp.Or(i.Role.SessionName, "icebroker"), time.Hour
		o.ExternalID, o.Policy = Optional(i.Role.ExternalID), Optional(i.Role.SessionPolicy)
	})
	return aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = roleRenewal }), nil
}

// sts returns a client of the token service that signs with the keys, not with the role.
func (i AWSIdentity) sts() (*sts.Client, error) {
	keys, err := i.keys()
	if err != nil {
		return nil, err
	}
	return sts.New(sts.Options{
		Region: i.Region, Credentials: keys, BaseEndpoint: Optional(i.STSEndpoint), HTTPClient: i.Client, Retryer: i.Retryer,
	}), nil
}

func (i AWSIdentity) keys() (aws.CredentialsProvider, error) {
	if i.AccessKeyID != "" {
		return credentials.NewStaticCredentialsProvider(i.AccessKeyID, string(i.SecretAccessKey), ""), nil
	}
	region := config.WithDefaultRegion(i.Region)
	if i.PinRegion {
		region = config.WithRegion(i.Region)
	}
	ambient, err := config.LoadDefaultConfig(context.Background(), region)
	return ambient.Credentials, err
}
