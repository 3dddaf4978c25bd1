package storage

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"icebroker/internal/fault"
	"icebroker/internal/location"
)

// partialPrefix starts the name of a file that is still being written.
const partialPrefix = ".icebroker-"

// local is the path of an allowed directory. Every operation goes through an os.Root, so no link leads out of it.
type local string

//nolint:unparam // the table of drivers sets the signature
func newLocal(route *Route) (driver, error) { return local("/" + route.Top.Path), nil }

// within calls act with the allowed directory and a location's name inside it.
func (l local) within(at location.Location, act func(root *os.Root, name string) error) error {
	root, err := os.OpenRoot(string(l))
	if err != nil {
		return err
	}
	defer root.Close()
	err = act(root, cmp.Or(strings.TrimPrefix(("/" + at.Path)[len(l):], "/"), "."))
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return fs.ErrNotExist
	case err != nil && strings.HasSuffix(err.Error(), "path escapes from parent"): // os does not export this error
		return fault.Forbidden.Wrap(err, "Location %s passes a symbolic link that is absolute or leaves the allowed location", at)
	}
	return err
}

func (l local) open(_ context.Context, at location.Location) (file io.ReadCloser, size int64, err error) {
	err = l.within(at, func(root *os.Root, name string) error {
		opened, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would block for ever
		if err != nil {
			return err
		}
		info, err := opened.Stat()
		if err != nil || !info.Mode().IsRegular() {
			_ = opened.Close()
			return cmp.Or(err, fs.ErrNotExist)
		}
		file, size = opened, info.Size()
		return nil
	})
	return file, size, err
}

func (l local) create(_ context.Context, at location.Location, data []byte) error {
	write := func(root *os.Root, name string) error {
		dir, err := root.OpenRoot(path.Dir(name))
		if err != nil {
			return err
		}
		defer dir.Close()
		return publish(dir, path.Base(name), data)
	}
	if err := l.within(at, write); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDirs(string(l), os.Mkdir, os.Open); err != nil {
		return err
	}
	return l.within(at, func(root *os.Root, name string) error {
		if err := makeDirs(path.Dir(name), root.Mkdir, root.Open); err != nil {
			return err
		}
		return write(root, name)
	})
}

// publish gives a file its name only once its content is on disk. Unlike a rename, a link never replaces a file.
func publish(dir *os.Root, name string, data []byte) error {
	partial := partialPrefix + rand.Text()
	file, err := dir.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = dir.Link(partial, name)
	}
	_ = dir.Remove(partial)
	if err != nil {
		return err
	}
	return syncAndClose(dir.Open("."))
}

// makeDirs is MkdirAll that also puts each new directory on disk.
func makeDirs(name string, mkdir func(string, fs.FileMode) error, open func(string) (*os.File, error)) error {
	err := mkdir(name, 0o777)
	if parent := path.Dir(name); errors.Is(err, fs.ErrNotExist) && parent != name {
		if err = makeDirs(parent, mkdir, open); err == nil {
			err = mkdir(name, 0o777)
		}
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	return syncAndClose(open(path.Dir(name)))
}

func syncAndClose(dir *os.File, err error) error {
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

func (l local) remove(_ context.Context, at location.Location) error {
	return l.within(at, (*os.Root).Remove)
}

func (l local) list(_ context.Context, at location.Location, yield func(Entry) bool) error {
	return l.within(at, func(root *os.Root, name string) error {
		dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer dir.Close()
		for err == nil {
			var batch []fs.FileInfo
			batch, err = dir.Readdir(256)
			for _, info := range batch {
				stamp := fmt.Sprint(info.ModTime().UnixNano(), "-", info.Size())
				entry := Entry{Name: info.Name(), IsDir: info.IsDir(), Stamp: stamp, Modified: info.ModTime(), Size: info.Size()}
				if !strings.HasPrefix(entry.Name, partialPrefix) && !yield(entry) {
					return nil
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}
