package storage

import (
	"context"
	"io"
	"strings"
	"time"

	"icebroker/internal/location"
)

// driver reaches the files beneath one Route, and is given no other location. It reports a missing file as
// fs.ErrNotExist and a taken name as fs.ErrExist; any other error becomes fault.Unavailable, unless it is a fault.
type driver interface {
	// open returns a file and its size, or -1. A directory is a missing file.
	open(ctx context.Context, at location.Location) (io.ReadCloser, int64, error)
	// readRange fills part with the bytes of a file that start at offset.
	readRange(ctx context.Context, at location.Location, offset int64, part []byte) error
	// create makes the directories above the file too.
	create(ctx context.Context, at location.Location, data []byte) error
	remove(ctx context.Context, at location.Location) error
	// list yields what lies directly beneath a directory, until yield returns false.
	list(ctx context.Context, at location.Location, yield func(Entry) bool) error
}

// wholeFile is an open file that its driver has read already.
type wholeFile struct {
	io.ReadCloser
	content []byte
}

// objectStore is a driver without real directories, which lists a whole tree as cheaply as one level of it.
type objectStore interface {
	// listKeys is list with the delimiter "/". With none, it yields every file beneath the directory.
	listKeys(ctx context.Context, at location.Location, delimiter string, yield func(Entry) bool) error
}

// drivers makes the driver for each canonical scheme, on a route's first use and again after a failure.
var drivers = map[string]func(*Route) (driver, error){
	location.File:  newLocal,
	location.S3:    newS3,
	location.OSS:   newS3,
	location.GCS:   newGCS,
	location.Azure: newAzure,
	location.HDFS:  newHDFS,
}

// KeyPrefix is what the key of every object beneath a directory starts with.
func KeyPrefix(dir location.Location) string {
	if dir.Path == "" {
		return ""
	}
	return dir.Path + "/"
}

// yieldObject yields an object of a listing, unless it only marks a directory.
func yieldObject(yield func(Entry) bool, dir location.Location, key, stamp string, modified time.Time, size int64) bool {
	name := strings.TrimPrefix(key, KeyPrefix(dir))
	return name == "" || strings.HasSuffix(name, "/") || strings.HasSuffix(name, "_$folder$") ||
		yield(Entry{Name: name, Stamp: stamp, Modified: modified, Size: size})
}

// yieldPrefix yields a common prefix of a listing as a directory.
func yieldPrefix(yield func(Entry) bool, dir location.Location, prefix string) bool {
	return yield(Entry{Name: strings.TrimSuffix(strings.TrimPrefix(prefix, KeyPrefix(dir)), "/"), IsDir: true})
}
