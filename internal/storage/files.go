package storage

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/memory"
	"icebroker/internal/model"
	"icebroker/internal/settings"
)

const (
	// MaxFileSize is the largest file that Read returns.
	MaxFileSize = 512 << 20

	operationTimeout = time.Minute
	parallelDeletes  = 16
)

// Open returns the files of a catalog. It makes no request: each client is built on first use.
func Open(catalog *model.CatalogSettings) Files { return open(NewRoutes(catalog)) }

// OpenAs returns the files of one route in an object store as an engine would reach them: with no identity but what
// authorize adds to each request.
func OpenAs(route Route, authorize func(*http.Request) error) Files {
	route.authorize = authorize
	return open(Routes{&route})
}

func open(routes Routes) Files {
	f := &files{routes: routes, drivers: map[*Route]func() (driver, error){}}
	for _, route := range f.routes {
		f.drivers[route] = Lazy(func() (driver, error) {
			build := drivers[route.Top.Scheme]
			if build == nil {
				return nil, fault.Unsupported.New("There is no driver for %s:// locations", route.Top.Scheme)
			}
			return build(route)
		})
	}
	return f
}

// files does what all drivers share: routing, limits and errors.
type files struct {
	routes  Routes
	drivers map[*Route]func() (driver, error)
}

func (f *files) do(ctx context.Context, verb, text string, act func(context.Context, driver, location.Location) error) error {
	return f.doWithin(ctx, operationTimeout, verb, text, act)
}

func (f *files) doWithin(ctx context.Context, timeout time.Duration, verb, text string, act func(context.Context, driver, location.Location) error) error {
	route, at, err := f.routes.Find(text)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	store, err := f.drivers[route]()
	if err == nil {
		err = act(ctx, store, at)
	}
	if _, known := errors.AsType[*fault.Error](err); err == nil || known {
		return err
	}
	return fault.Unavailable.Wrap(err, "Could not %s %s: %s", verb, text, Reason(err))
}

func (f *files) Read(ctx context.Context, text string) (data []byte, err error) {
	err = f.do(ctx, "read", text, func(ctx context.Context, store driver, at location.Location) (err error) {
		if data, err = read(ctx, store, at); isMissing(err) {
			return fault.NotFound.New("File does not exist: %s", text)
		}
		return err
	})
	return data, err
}

func read(ctx context.Context, store driver, at location.Location) ([]byte, error) {
	if at.Path == "" {
		return nil, fs.ErrNotExist
	}
	file, size, err := store.open(ctx, at)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content []byte
	if whole, isRead := file.(wholeFile); isRead {
		content = whole.content
	} else if size <= MaxFileSize {
		if content, err = memory.ReadAll(file, int(size), MaxFileSize+1, "Reading "+at.String()); err != nil {
			return nil, err
		}
	}
	if size > MaxFileSize || len(content) > MaxFileSize {
		return nil, fault.BadRequest.New("File %s is larger than the limit of %d MiB", at, MaxFileSize>>20)
	}
	return content, nil
}

func (f *files) Create(ctx context.Context, text string, data []byte) error {
	return f.do(ctx, "write", text, func(ctx context.Context, store driver, at location.Location) error {
		if at.Path == "" {
			return fault.BadRequest.New("Location %s names no file", text)
		}
		if err := store.create(ctx, at, data); !errors.Is(err, fs.ErrExist) {
			return err
		}
		if settings.IsCloud(at.Scheme) { // a retry may have collided with its own first attempt
			if found, err := read(ctx, store, at); err != nil || bytes.Equal(found, data) {
				return err
			}
		}
		return fault.AlreadyExists.New("File already exists: %s", text)
	})
}

func (f *files) Delete(ctx context.Context, texts ...string) error {
	for _, text := range texts {
		if _, _, err := f.routes.Find(text); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeletes)
	for _, text := range texts {
		group.Go(func() error { return f.do(ctx, "delete", text, remove) })
	}
	return group.Wait()
}

func remove(ctx context.Context, store driver, at location.Location) error {
	if at.Path == "" { // with an empty key, the request would delete the bucket
		return nil
	}
	return unlessMissing(store.remove(ctx, at))
}

func (f *files) List(ctx context.Context, text string) (entries []Entry, err error) {
	err = f.do(ctx, "list", text, func(ctx context.Context, store driver, at location.Location) error {
		return unlessMissing(store.list(ctx, at, func(entry Entry) bool {
			entries = append(entries, entry)
			return true
		}))
	})
	return entries, err
}

func (f *files) Empty(ctx context.Context, text string) (empty bool, err error) {
	err = f.do(ctx, "list", text, func(ctx context.Context, store driver, at location.Location) error {
		found, err := anyBeneath(ctx, store, at, func(Entry) bool { return true })
		if empty = !found; found || err != nil || at.Path == "" {
			return err
		}
		file, _, err := store.open(ctx, at)
		if err != nil {
			return unlessMissing(err)
		}
		empty = false
		return file.Close()
	})
	return empty && err == nil, err
}

func (f *files) HasFileOlderThan(ctx context.Context, dir string, t time.Time) (found bool, err error) {
	err = f.do(ctx, "list", dir, func(ctx context.Context, store driver, at location.Location) (err error) {
		found, err = anyBeneath(ctx, store, at, func(file Entry) bool { return file.Modified.Before(t) })
		return err
	})
	return found && err == nil, err
}

// anyBeneath stops at the first file that matches.
func anyBeneath(ctx context.Context, store driver, dir location.Location, matches func(Entry) bool) (found bool, err error) {
	var deeper error
	visit := func(entry Entry) bool {
		if entry.IsDir {
			child := dir
			child.Path = KeyPrefix(dir) + entry.Name
			found, deeper = anyBeneath(ctx, store, child, func(file Entry) bool {
				file.Name = entry.Name + "/" + file.Name
				return matches(file)
			})
		} else {
			found = matches(entry)
		}
		return !found && deeper == nil
	}
	if objects, flat := store.(objectStore); flat {
		err = objects.listKeys(ctx, dir, "", visit)
	} else {
		err = store.list(ctx, dir, visit)
	}
	return found, errors.Join(unlessMissing(err), deeper)
}
