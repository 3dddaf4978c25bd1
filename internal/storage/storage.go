// Package storage reads and writes a catalog's files with the server's own identity.
//
// Open returns a catalog's Files. Each Route is one allowed location, and is served by the driver for its scheme: S3,
// Google Cloud Storage, Azure, HDFS or a local disk. AWSIdentity and GoogleTokens build the server's cloud credentials,
// for other packages too.
//
// It may import internal.
package storage

import (
	"context"
	"time"
)

// Files reaches the allowed locations of one catalog, and refuses every other with fault.Forbidden before any
// request is made. A failing store is fault.Unavailable.
type Files interface {
	// Read returns a whole file of bounded size. A missing one is fault.NotFound. It also fails as memory.Reserve does.
	Read(ctx context.Context, location string) ([]byte, error)
	// Create durably writes a file under a new name. Where the store can tell that the name is taken, that is
	// fault.AlreadyExists; local files and HDFS always can, and show the file whole or not at all.
	Create(ctx context.Context, location string, data []byte) error
	// Delete removes files. A missing one is no error.
	Delete(ctx context.Context, locations ...string) error
	// Empty reports whether no file lies at or beneath a location. Directory markers do not count.
	Empty(ctx context.Context, location string) (bool, error)
	// HasFileOlderThan reports whether a file beneath a directory was last modified before t, by the store's clock, which
	// may count whole seconds. It stops at the first. Directory markers do not count.
	HasFileOlderThan(ctx context.Context, dir string, t time.Time) (bool, error)
	// List returns the files and directories directly beneath a location.
	List(ctx context.Context, location string) ([]Entry, error)
}

// Entry is a file or directory in a listing.
type Entry struct {
	Name  string
	IsDir bool
	// Stamp changes when a file's content is replaced.
	Stamp string
	// Modified is when a listed file was last written.
	Modified time.Time
	// Size is a listed file's length in bytes.
	Size int64
}
