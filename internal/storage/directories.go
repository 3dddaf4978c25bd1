package storage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"icebroker/internal/fault"
	"icebroker/internal/location"
)

// Directories holds further operations of the Files that Open returns, for a catalog whose tables are directories. Only
// local disks and HDFS have real directories; an object store refuses to change them with fault.Unsupported.
type Directories interface {
	Files
	// Stat describes a file or a real directory. Anything else is fault.NotFound.
	Stat(ctx context.Context, location string) (Entry, error)
	// MakeDir makes a directory, and those above it, if need be.
	MakeDir(ctx context.Context, location string) error
	// Move atomically gives a directory a new name within its allowed location. A missing one is fault.NotFound.
	Move(ctx context.Context, from, to string) error
	// DeleteTree removes a directory and all beneath it.
	DeleteTree(ctx context.Context, location string) error
}

// describer is a driver that can describe a file without reading it.
type describer interface {
	stat(ctx context.Context, at location.Location) (Entry, error)
}

// tree is a driver with real directories.
type tree interface {
	makeDir(ctx context.Context, at location.Location) error
	move(ctx context.Context, from, to location.Location) error
	removeTree(ctx context.Context, at location.Location) error
}

func (f *files) Stat(ctx context.Context, text string) (entry Entry, err error) {
	err = f.do(ctx, "read", text, func(ctx context.Context, store driver, at location.Location) (err error) {
		if entry, err = stat(ctx, store, at); isMissing(err) {
			return fault.NotFound.New("File does not exist: %s", text)
		}
		return err
	})
	return entry, err
}

func stat(ctx context.Context, store driver, at location.Location) (Entry, error) {
	if direct, ok := store.(describer); ok {
		return direct.stat(ctx, at)
	}
	content, err := read(ctx, store, at)
	return Entry{Name: path.Base(at.Path), Stamp: fmt.Sprintf("%x", sha256.Sum256(content))}, err
}

func (f *files) inTree(ctx context.Context, verb, text string, act func(tree, context.Context, location.Location) error) error {
	return f.do(ctx, verb, text, func(ctx context.Context, store driver, at location.Location) error {
		if directories, ok := store.(tree); ok {
			return act(directories, ctx, at)
		}
		return fault.Unsupported.New("Cannot %s %s: an object store has no directories", verb, text)
	})
}

func (f *files) MakeDir(ctx context.Context, text string) error {
	return f.inTree(ctx, "make", text, tree.makeDir)
}

func (f *files) DeleteTree(ctx context.Context, text string) error {
	return f.inTree(ctx, "delete", text, tree.removeTree)
}

func (f *files) Move(ctx context.Context, from, to string) error {
	_, source, err := f.routes.Find(from)
	if err != nil {
		return err
	}
	route, _, err := f.routes.Find(to)
	if err != nil {
		return err
	}
	if !route.Top.Contains(source) {
		return fault.Unsupported.New("Cannot move %s to %s, which is in another allowed location", from, to)
	}
	return f.inTree(ctx, "move a directory to", to, func(store tree, ctx context.Context, target location.Location) error {
		if err := store.move(ctx, source, target); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return fault.NotFound.New("Directory does not exist: %s", from)
	})
}

func (s *s3Store) stat(ctx context.Context, at location.Location) (Entry, error) {
	// Unlike a HEAD, a listing tells a missing key from a missing bucket. The key sorts first among those with its prefix.
	page, err := s.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &at.Host, Prefix: &at.Path, MaxKeys: aws.Int32(1)})
	if err != nil {
		return Entry{}, err
	}
	if len(page.Contents) == 0 || aws.ToString(page.Contents[0].Key) != at.Path {
		return Entry{}, fs.ErrNotExist
	}
	return Entry{Name: path.Base(at.Path), Stamp: aws.ToString(page.Contents[0].ETag)}, nil
}

func (l local) stat(_ context.Context, at location.Location) (entry Entry, err error) {
	err = l.within(at, func(root *os.Root, name string) error {
		info, err := root.Stat(name)
		if err == nil { // the clock may not have ticked between a file and the one that took its name
			stamp := fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, "-", info.ModTime().UnixNano(), "-", info.Size())
			entry = Entry{Name: info.Name(), IsDir: info.IsDir(), Stamp: stamp}
		}
		return err
	})
	return entry, err
}

func (l local) makeDir(_ context.Context, at location.Location) error {
	if err := makeDirs(string(l), os.Mkdir, os.Open); err != nil {
		return err
	}
	return l.within(at, func(root *os.Root, name string) error { return makeDirs(name, root.Mkdir, root.Open) })
}

func (l local) move(_ context.Context, from, to location.Location) error {
	source := strings.TrimPrefix(("/" + from.Path)[len(l):], "/")
	return l.within(to, func(root *os.Root, target string) error {
		if err := makeDirs(path.Dir(target), root.Mkdir, root.Open); err != nil {
			return err
		}
		if err := root.Rename(source, target); err != nil {
			return err
		}
		return syncAndClose(root.Open(path.Dir(source)))
	})
}

func (l local) removeTree(_ context.Context, at location.Location) error {
	return l.within(at, (*os.Root).RemoveAll)
}
