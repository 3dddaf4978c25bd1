package vending

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"icebroker/internal/fault"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

// anyRole satisfies the SDK where a compatible store takes no role. MinIO ignores it.
const anyRole = "arn:aws:iam::000000000000:role/icebroker"

func newSTS(storageSettings *settings.Storage) (minter, error) {
	client, err := storage.NewSTS(storageSettings)
	return func(ctx context.Context, who caller, open places) (*mintedCredential, error) {
		policy, err := s3Policy(storageSettings, open)
		if err != nil {
			return nil, err
		}
		answer, err := client.AssumeRole(ctx, &sts.AssumeRoleInput{
			RoleArn: new(cmp.Or(storageSettings.Vending.RoleARN, anyRole)), ExternalId: storage.Optional(storageSettings.Vending.ExternalID),
			RoleSessionName: new(sessionName(who.principal)), Policy: &policy,
			DurationSeconds: new(int32(lifetime(storageSettings).Seconds())),
		})
		switch {
		case storage.AWSCode(err) == "PackedPolicyTooLarge" && !storage.BlamesSessionTags(err):
			return nil, fault.BadRequest.New("%s. Session tags share that space: %s", fault.From(tooManyPlaces(open.all())).Message, storage.SessionTagsRemedy)
		case err != nil:
			return nil, err
		case answer.Credentials == nil:
			return nil, errNoCredential
		}
		got := answer.Credentials
		return s3Credential(aws.ToString(got.AccessKeyId), aws.ToString(got.SecretAccessKey), aws.ToString(got.SessionToken), aws.ToTime(got.Expiration))
	}, err
}

func s3Credential(id, secret, token string, expires time.Time) (*mintedCredential, error) {
	if id == "" || secret == "" || token == "" || expires.IsZero() {
		return nil, errNoCredential
	}
	return &mintedCredential{
		keys: aws.Credentials{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token}, expires: expires,
		config: map[string]string{
			"s3.access-key-id": id, "s3.secret-access-key": secret, "s3.session-token": token,
			"s3.session-token-expires-at-ms": millis(expires), "expiration-time": millis(expires),
		},
	}, nil
}

var awsLiteral = strings.NewReplacer("*", "${*}", "?", "${?}", "$", "${$}")

func s3Policy(storageSettings *settings.Storage, open places) (string, error) {
	dirs := open.all()
	if err := refuseWildcards(dirs); err != nil && !storage.OnAWS(storageSettings) {
		return "", err
	}
	arn := "arn:" + partition(storageSettings.Vending.RoleARN) + ":s3:::"
	var statements []statement
	for dirs, write := range open.byLevel() {
		files := allow(nil, "s3:GetObject", "s3:GetObjectVersion")
		if write {
			files.Action = append(files.Action, "s3:PutObject", "s3:PutObjectTagging", "s3:DeleteObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts")
		}
		for _, dir := range dirs {
			files.Resource = append(files.Resource, arn+dir.Host+"/"+awsLiteral.Replace(storage.KeyPrefix(dir))+"*")
		}
		statements = append(statements, files)
	}
	var buckets []string
	for bucket, prefixes := range byBucket(dirs) {
		for i, prefix := range prefixes {
			prefixes[i] = awsLiteral.Replace(prefix) + "*"
		}
		buckets = append(buckets, arn+bucket)
		statements = append(statements, allow([]string{arn + bucket}, "s3:ListBucket").whenLike("s3:prefix", prefixes))
	}
	statements = append(statements, allow(buckets, "s3:GetBucketLocation"))
	return encodePolicy("2012-10-17", append(statements, kmsStatements(storageSettings, open.writes())...), dirs)
}

// kmsStatements lets keys be used only by S3 on the caller's behalf, so they open no file that S3 would not.
// With none named, that is every key that the role may use, so a bucket's default key just works.
func kmsStatements(storageSettings *settings.Storage, write bool) []statement {
	keys := storageSettings.AllowedKMSKeys
	if storageSettings.KMSKey != "" {
		keys = append([]string{storageSettings.KMSKey}, keys...)
	}
	if len(keys) == 0 {
		if !storage.OnAWS(storageSettings) {
			return nil
		}
		keys = []string{"*"}
	}
	use := allow(keys, "kms:Decrypt").whenLike("kms:ViaService", []string{"s3.*"})
	if write {
		use.Action = append(use.Action, "kms:GenerateDataKey")
	}
	return []statement{use}
}

// partition is aws, aws-cn or aws-us-gov. The roles of compatible stores name others, but their policies say aws.
func partition(roleARN string) string {
	if parts := strings.Split(roleARN, ":"); len(parts) > 1 && strings.HasPrefix(parts[1], "aws-") {
		return parts[1]
	}
	return "aws"
}
