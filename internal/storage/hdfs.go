package storage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"icebroker/internal/location"
	"icebroker/internal/memory"
)

// hdfsStore reaches one name node or name service.
type hdfsStore struct{ *hdfsPool }

func newHDFS(route *Route) (driver, error) {
	pool, err := newHDFSPool(route)
	return hdfsStore{pool}, err
}

func hdfsPath(at location.Location) string { return "/" + at.Path }

// open reads the file at once, so that no caller holds a session.
func (h hdfsStore) open(ctx context.Context, at location.Location) (file io.ReadCloser, size int64, err error) {
	var content []byte
	err = h.do(ctx, func(client *hdfs.Client) (err error) {
		content, size, err = readHDFS(client, hdfsPath(at))
		return err
	})
	return wholeFile{io.NopCloser(bytes.NewReader(content)), content}, size, err
}

// readHDFS returns only the size of a file that is too large.
func readHDFS(client *hdfs.Client, name string) ([]byte, int64, error) {
	file, err := client.Open(name)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	switch size := file.Stat().Size(); {
	case file.Stat().IsDir():
		return nil, 0, fs.ErrNotExist
	case size > MaxFileSize:
		return nil, size, nil
	default:
		release, err := memory.Reserve(int(size), "Reading "+name)
		if err != nil {
			return nil, 0, err
		}
		content := make([]byte, size)
		release()
		if _, err := io.ReadFull(file, content); err != nil {
			return nil, 0, fmt.Errorf("reading from the data nodes: %w", err)
		}
		return content, size, nil
	}
}

// create gives a file its name only once it is whole.
func (h hdfsStore) create(ctx context.Context, at location.Location, data []byte) error {
	name, maybeNamed := hdfsPath(at), false
	return h.do(ctx, func(client *hdfs.Client) error {
		partial := path.Join(path.Dir(name), partialPrefix+rand.Text())
		err := writeHDFS(ctx, client, partial, data)
		if err == nil {
			err = renameIfFree(client, partial, name)
			if errors.Is(err, fs.ErrExist) && maybeNamed { // by our first attempt, if its reply was lost
				if found, _, unread := readHDFS(client, name); unread != nil || bytes.Equal(found, data) {
					_ = client.Remove(partial)
					return unread
				}
			}
			maybeNamed = true
		}
		if err != nil {
			_ = client.Remove(partial)
		}
		return err
	})
}

func writeHDFS(ctx context.Context, client *hdfs.Client, name string, data []byte) error {
	mode, err := makeHDFSDirs(client, path.Dir(name))
	if err != nil {
		return err
	}
	defaults, err := client.ServerDefaults()
	if err != nil {
		return err
	}
	file, err := client.CreateFile(name, defaults.Replication, defaults.BlockSize, mode&0o644)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		_, err = file.Write(data)
	}
	closed := file.Close()
	for wait := time.Millisecond; hdfs.IsErrReplicating(closed) && ctx.Err() == nil; wait = min(2*wait, time.Second) {
		time.Sleep(wait) // until the name node has heard of the last block
		closed = file.Close()
	}
	return cmp.Or(err, closed)
}

// makeHDFSDirs gives new directories the mode of the one above them, and returns it. Engines write a table's files
// as other users, in directories that the broker has made.
func makeHDFSDirs(client *hdfs.Client, name string) (fs.FileMode, error) {
	info, err := client.Stat(name)
	if err == nil {
		return info.Mode() & 0o1777, nil
	}
	if !errors.Is(err, fs.ErrNotExist) || name == "/" {
		return 0, err
	}
	mode, err := makeHDFSDirs(client, path.Dir(name))
	if err != nil {
		return 0, err
	}
	return mode, client.MkdirAll(name, mode)
}

func (h hdfsStore) remove(ctx context.Context, at location.Location) error {
	return h.do(ctx, func(client *hdfs.Client) error { return client.Remove(hdfsPath(at)) })
}

func (h hdfsStore) list(ctx context.Context, at location.Location, yield func(Entry) bool) error {
	var infos []fs.FileInfo
	err := h.do(ctx, func(client *hdfs.Client) error {
		dir, err := client.Open(hdfsPath(at))
		if err != nil {
			return err
		}
		defer dir.Close()
		if !dir.Stat().IsDir() {
			return fs.ErrNotExist
		}
		infos, err = dir.Readdir(0)
		return err
	})
	for _, info := range infos {
		if !strings.HasPrefix(info.Name(), partialPrefix) && !yield(hdfsEntry(info)) {
			break
		}
	}
	return err
}

func hdfsEntry(info fs.FileInfo) Entry {
	status := info.Sys().(*hdfs.FileStatus)
	stamp := fmt.Sprint(status.GetFileId(), "-", status.GetModificationTime(), "-", info.Size())
	return Entry{Name: info.Name(), IsDir: info.IsDir(), Stamp: stamp, Modified: info.ModTime(), Size: info.Size()}
}

func (h hdfsStore) stat(ctx context.Context, at location.Location) (entry Entry, err error) {
	err = h.do(ctx, func(client *hdfs.Client) error {
		info, err := client.Stat(hdfsPath(at))
		if err == nil {
			entry = hdfsEntry(info)
		}
		return err
	})
	return entry, err
}

func (h hdfsStore) makeDir(ctx context.Context, at location.Location) error {
	return h.do(ctx, func(client *hdfs.Client) error {
		_, err := makeHDFSDirs(client, hdfsPath(at))
		return err
	})
}

// move is not retried, because by the second attempt another directory could have the source's name.
func (h hdfsStore) move(ctx context.Context, from, to location.Location) error {
	if parent, _ := to.Parent(); parent.Path != "" {
		if err := h.makeDir(ctx, parent); err != nil {
			return err
		}
	}
	return h.try(ctx, 1, func(client *hdfs.Client) error { return renameIfFree(client, hdfsPath(from), hdfsPath(to)) })
}

func (h hdfsStore) removeTree(ctx context.Context, at location.Location) error {
	return h.do(ctx, func(client *hdfs.Client) error { return client.RemoveAll(hdfsPath(at)) })
}
