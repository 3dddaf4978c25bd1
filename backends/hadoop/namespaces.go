package hadoop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

// parallelChecks is how many directories a listing examines at once.
const parallelChecks = 16

// tableParts are the directories in which engines write a table's files.
var tableParts = []string{"data", "metadata"}

// kindAt says what a directory is: a table, a namespace, a table of another kind of catalog, or else "". The last
// includes one in which an engine is writing the files of a staged table.
func (d *driver) kindAt(ctx context.Context, dir string) (model.Kind, error) {
	if kind, err := d.tableKindAt(ctx, dir); kind != "" || err != nil {
		return kind, err
	}
	entries, err := d.files.List(ctx, dir)
	if err != nil {
		return "", err
	}
	if len(entries) == 0 {
		entry, err := d.files.Stat(ctx, dir)
		if entry.IsDir {
			return model.KindNamespace, nil
		}
		return "", ignoreNotFound(err)
	}
	for _, entry := range entries {
		if !slices.Contains(tableParts, entry.Name) {
			return model.KindNamespace, nil
		}
		if kind, err := d.tableKindAt(ctx, dir+"/"+entry.Name); kind != "" || err != nil {
			return model.KindNamespace, err
		}
	}
	return "", nil
}

func (d *driver) tableKindAt(ctx context.Context, dir string) (model.Kind, error) {
	if _, err := d.files.Stat(ctx, dir+hintFile); !errors.Is(err, fault.NotFound) {
		return model.KindTable, err
	}
	entries, err := d.files.List(ctx, dir+"/metadata")
	switch {
	case newestVersion(entries) > 0:
		return model.KindTable, nil
	case slices.ContainsFunc(entries, func(entry storage.Entry) bool { return strings.HasSuffix(entry.Name, ".metadata.json") }):
		return bridge.KindForeign, nil
	}
	return "", err
}

func ignoreNotFound(err error) error {
	if errors.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

// namespacePath checks every level, because a directory inside a table is no namespace.
func (d *driver) namespacePath(ctx context.Context, namespace model.Namespace) (string, error) {
	dir := d.warehouse
	for depth := range namespace {
		var valid bool
		if dir, valid = d.path(namespace[:depth+1]); !valid {
			return "", model.MissingNamespace(namespace)
		}
		if kind, err := d.kindAt(ctx, dir); err != nil {
			return "", err
		} else if kind != model.KindNamespace {
			return "", model.MissingNamespace(namespace)
		}
	}
	return dir, nil
}

func (d *driver) ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error) {
	return d.list(ctx, parent, page, model.KindNamespace, d.kindAt)
}

func (d *driver) List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error) {
	if kind == model.KindView {
		_, err := d.namespacePath(ctx, namespace)
		return backends.Listing{}, err
	}
	return d.list(ctx, namespace, page, kind, d.tableKindAt)
}

// list reads the namespace's directory once for all its pages, and examines only the directories that a page reaches.
func (d *driver) list(
	ctx context.Context, namespace model.Namespace, page backends.Page, wanted model.Kind,
	kindAt func(context.Context, string) (model.Kind, error),
) (backends.Listing, error) {
	dir, _ := d.path(namespace)
	return backends.WholeListing{
		Owner: d, Subject: string(wanted) + " " + namespace.Key(),
		Fetch: func() ([]backends.Candidate, error) {
			_, names, err := d.children(ctx, namespace)
			return backends.Candidates(names, true), err
		},
		Select: func(rest []backends.Candidate) (listed []string, err error) {
			for batch := range slices.Chunk(rest, parallelChecks) {
				var group errgroup.Group
				kinds := make([]model.Kind, len(batch))
				for i, candidate := range batch {
					group.Go(func() (err error) {
						kinds[i], err = kindAt(ctx, dir+"/"+candidate.Name)
						return err
					})
				}
				if err := group.Wait(); err != nil {
					return nil, err
				}
				for i, candidate := range batch {
					if kinds[i] == wanted {
						listed = append(listed, candidate.Name)
					}
				}
				if page.Full(listed) {
					break
				}
			}
			return listed, nil
		},
	}.Page(page)
}

func (d *driver) children(ctx context.Context, namespace model.Namespace) (dir string, names []string, err error) {
	if dir, err = d.namespacePath(ctx, namespace); err != nil {
		return "", nil, err
	}
	entries, err := d.files.List(ctx, dir)
	for _, entry := range entries {
		if _, valid := d.path(namespace.Child(entry.Name)); valid && entry.IsDir {
			names = append(names, entry.Name)
		}
	}
	return dir, names, err
}

func (d *driver) LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error) {
	dir, err := d.namespacePath(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return map[string]string{"location": dir}, nil
}

func (d *driver) CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) error {
	dir, _ := d.path(namespace)
	if err := errors.Join(d.checkWritable(), d.checkNewName(namespace), checkProperties(dir, properties)); err != nil {
		return fault.From(err)
	}
	if len(namespace) > 1 && slices.Contains(tableParts, namespace[len(namespace)-1]) {
		return fault.BadRequest.New("Invalid name %s: in a Hadoop catalog it would look like part of a table", namespace)
	}
	if _, err := d.namespacePath(ctx, namespace.Parent()); err != nil {
		return err
	}
	if _, err := d.files.Stat(ctx, dir); err == nil {
		return fault.AlreadyExists.New("Namespace already exists: %s", namespace)
	} else if !errors.Is(err, fault.NotFound) {
		return err
	}
	return unknownUnlessRefused(d.files.MakeDir(ctx, dir))
}

// checkProperties accepts an owner without storing it, because Spark always sends one.
func checkProperties(dir string, properties map[string]string) error {
	for key, value := range properties {
		if key != "owner" && (key != "location" || !sameLocation(value, dir)) {
			return fault.BadRequest.New("Cannot set %q: a namespace of a Hadoop catalog is the directory %s, and has no properties", key, dir)
		}
	}
	return nil
}

func (d *driver) DropNamespace(ctx context.Context, namespace model.Namespace) error {
	if err := d.checkWritable(); err != nil {
		return err
	}
	dir, err := d.namespacePath(ctx, namespace)
	if err != nil {
		return err
	}
	entries, err := d.files.List(ctx, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if abandoned, err := d.isAbandoned(ctx, dir+"/"+entry.Name); err != nil {
			return err
		} else if !abandoned {
			return fault.NamespaceNotEmpty.New("Namespace %s is not empty: its directory holds %s", namespace, entry.Name)
		}
	}
	return unknownUnlessRefused(d.deleteEmpty(ctx, dir))
}

// isAbandoned recognises the empty directories that a staged table leaves when it is never committed.
func (d *driver) isAbandoned(ctx context.Context, dir string) (bool, error) {
	if kind, err := d.kindAt(ctx, dir); kind != "" || err != nil {
		return false, err
	}
	return d.files.Empty(ctx, dir)
}

// deleteEmpty deletes only directories, and so fails if a file has been put beneath dir meanwhile.
func (d *driver) deleteEmpty(ctx context.Context, dir string) error {
	entries, err := d.files.List(ctx, dir)
	for _, entry := range entries {
		if entry.IsDir && err == nil {
			err = d.deleteEmpty(ctx, dir+"/"+entry.Name)
		}
	}
	if err != nil {
		return err
	}
	return d.files.Delete(ctx, dir)
}
