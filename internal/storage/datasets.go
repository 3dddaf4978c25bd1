package storage

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/colinmarc/hdfs/v2"

	"icebroker/internal/fault"
	"icebroker/internal/location"
)

const walkTimeout = 10 * time.Minute

// Datasets holds further operations of the Files that Open returns, for tables that are known only by their data files.
type Datasets interface {
	Files
	// Walk visits every file beneath a directory, until visit returns false. An entry's Name is its path within that directory.
	Walk(ctx context.Context, dir string, visit func(Entry) bool) error
	// ReadRange returns exactly length bytes of a file. A missing file is fault.NotFound.
	ReadRange(ctx context.Context, location string, offset int64, length int) ([]byte, error)
}

func (f *files) Walk(ctx context.Context, dir string, visit func(Entry) bool) error {
	return f.doWithin(ctx, walkTimeout, "list", dir, func(ctx context.Context, store driver, at location.Location) error {
		_, err := anyBeneath(ctx, store, at, func(file Entry) bool { return !visit(file) })
		return err
	})
}

func (f *files) ReadRange(ctx context.Context, text string, offset int64, length int) ([]byte, error) {
	part := make([]byte, length)
	return part, f.do(ctx, "read", text, func(ctx context.Context, store driver, at location.Location) error {
		if err := store.readRange(ctx, at, offset, part); !isMissing(err) {
			return err
		}
		return fault.NotFound.New("File does not exist: %s", text)
	})
}

func rangeHeader(offset int64, part []byte) string {
	return fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(part))-1)
}

func fill(part []byte, body io.ReadCloser) error {
	defer body.Close()
	_, err := io.ReadFull(body, part)
	return err
}

func (s *s3Store) readRange(ctx context.Context, at location.Location, offset int64, part []byte) error {
	object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &at.Host, Key: &at.Path, Range: new(rangeHeader(offset, part))})
	if err != nil {
		return s3Error(err)
	}
	return fill(part, object.Body)
}

func (g gcsStore) readRange(ctx context.Context, at location.Location, offset int64, part []byte) error {
	call := g.objects.Get(at.Host, at.Path).Context(ctx)
	call.Header().Set("Range", rangeHeader(offset, part))
	response, err := call.Download() //nolint:bodyclose // fill does
	if err != nil {
		return gcsError(err, http.StatusNotFound, fs.ErrNotExist)
	}
	return fill(part, response.Body)
}

func (a azureStore) readRange(ctx context.Context, at location.Location, offset int64, part []byte) error {
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: int64(len(part))}}
	response, err := a.container.NewBlobClient(at.Path).DownloadStream(ctx, options)
	if err != nil {
		return azureError(err)
	}
	return fill(part, response.Body)
}

func (h hdfsStore) readRange(ctx context.Context, at location.Location, offset int64, part []byte) error {
	return h.do(ctx, func(client *hdfs.Client) error {
		file, err := client.Open(hdfsPath(at))
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.ReadFull(io.NewSectionReader(file, offset, int64(len(part))), part)
		return err
	})
}

func (l local) readRange(ctx context.Context, at location.Location, offset int64, part []byte) error {
	file, _, err := l.open(ctx, at)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.(io.ReaderAt).ReadAt(part, offset)
	return err
}
