package storage

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"icebroker/internal/location"
)

// s3Store serves S3, compatible stores, and OSS through its S3 API.
type s3Store struct {
	client *s3.Client
	kmsKey string
	// unconditional is set once the store has said that it lacks conditional writes.
	unconditional atomic.Bool
}

func newS3(route *Route) (driver, error) {
	base, err := S3Config(route.Settings)
	if err == nil && route.authorize != nil {
		base.Credentials = aws.AnonymousCredentials{}
		base.HTTPClient, err = clientWith(route.Settings, route.authorize)
	}
	if err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(base, func(o *s3.Options) {
		o.BaseEndpoint = Optional(serverEndpoint(route.Settings))
		o.UsePathStyle = route.Settings.PathStyleAccess
		// The default checksums travel in a chunked encoding that many compatible stores refuse, or store as content.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return &s3Store{client: client, kmsKey: route.Settings.KMSKey}, nil
}

func (s *s3Store) open(ctx context.Context, at location.Location) (io.ReadCloser, int64, error) {
	object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &at.Host, Key: &at.Path})
	if err != nil {
		return nil, 0, s3Error(err)
	}
	return object.Body, aws.ToInt64(object.ContentLength), nil
}

func (s *s3Store) create(ctx context.Context, at location.Location, data []byte) error {
	input := &s3.PutObjectInput{Bucket: &at.Host, Key: &at.Path, Body: bytes.NewReader(data)}
	if s.kmsKey != "" {
		input.ServerSideEncryption, input.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, &s.kmsKey
	}
	var options []func(*s3.Options)
	if at.Scheme == location.OSS {
		options = append(options, s3.WithAPIOptions(smithyhttp.SetHeaderValue("x-oss-forbid-overwrite", "true")))
	} else if !s.unconditional.Load() {
		input.IfNoneMatch = aws.String("*")
	}
	_, err := s.client.PutObject(ctx, input, options...)
	if input.IfNoneMatch != nil && AWSCode(err) == "NotImplemented" {
		input.IfNoneMatch, input.Body = nil, bytes.NewReader(data)
		_, err = s.client.PutObject(ctx, input)
		s.unconditional.Store(err == nil)
	}
	return s3Error(err)
}

// remove deletes one object a request, because compatible stores disagree on the checksum that a batch needs.
func (s *s3Store) remove(ctx context.Context, at location.Location) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &at.Host, Key: &at.Path})
	return s3Error(err)
}

func (s *s3Store) list(ctx context.Context, at location.Location, yield func(Entry) bool) error {
	return s.listKeys(ctx, at, "/", yield)
}

func (s *s3Store) listKeys(ctx context.Context, at location.Location, delimiter string, yield func(Entry) bool) error {
	input := &s3.ListObjectsV2Input{Bucket: &at.Host, Prefix: aws.String(KeyPrefix(at)), Delimiter: Optional(delimiter)}
	for pages := s3.NewListObjectsV2Paginator(s.client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return s3Error(err)
		}
		for _, object := range page.Contents {
			if !yieldObject(yield, at, aws.ToString(object.Key), aws.ToString(object.ETag), aws.ToTime(object.LastModified), aws.ToInt64(object.Size)) {
				return nil
			}
		}
		for _, common := range page.CommonPrefixes {
			if !yieldPrefix(yield, at, aws.ToString(common.Prefix)) {
				return nil
			}
		}
	}
	return nil
}

// s3Error goes by the code, since a missing bucket and a wrong endpoint are 404 too.
func s3Error(err error) error {
	switch AWSCode(err) {
	case "NoSuchKey":
		return fs.ErrNotExist
	case "PreconditionFailed", "FileAlreadyExists":
		return fs.ErrExist
	}
	return err
}
