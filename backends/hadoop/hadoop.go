// Package hadoop serves a catalog that is only directories, laid out as Iceberg's HadoopCatalog does. A table is
// <warehouse>/<namespace>/<name>, and a commit is the creation of its next file, metadata/v<N>.metadata.json.
//
// New returns a driver that is bridge.PathBased. It is read-only on an object store.
//
// It may import backends, backends/bridge and internal.
package hadoop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"icebroker/backends"
	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
)

type driver struct {
	files     storage.Directories
	warehouse string
	// writable is set on a file system, where both we and Iceberg Java can create a file only if it is absent.
	writable     bool
	capabilities backends.Capabilities
}

// New returns the driver of a catalog with a Hadoop connection. It makes no request.
func New(catalog *model.Catalog, files storage.Files) (bridge.Driver, error) {
	directories, ok := files.(storage.Directories)
	if !ok {
		return nil, errors.New("the catalog's files have no directories")
	}
	if catalog.Storage == nil {
		return nil, fault.BadRequest.New("A Hadoop catalog needs storage.warehouse")
	}
	top, err := location.Parse(catalog.Storage.Warehouse)
	if err != nil {
		return nil, err
	}
	d := &driver{files: directories, warehouse: location.Join(catalog.Storage.Warehouse), writable: !settings.IsCloud(top.Scheme)}
	endpoints := backends.AllEndpoints.Without(backends.EndpointsOf(model.KindView).All()...).Without(
		backends.EndpointUpdateNamespace, backends.EndpointRenameTable, backends.EndpointRegisterTable, backends.EndpointUnregisterTable)
	if !d.writable {
		endpoints = endpoints.ReadOnly()
	}
	d.capabilities = backends.Capabilities{Endpoints: endpoints, Purges: true}
	return d, nil
}

func (d *driver) Capabilities(context.Context) (backends.Capabilities, error) {
	return d.capabilities, nil
}

func (*driver) Close() error { return nil }

func (*driver) Rename(context.Context, model.Ident, model.Ident, bridge.Pointer) error {
	return fault.Unsupported.New("Cannot rename Hadoop tables")
}

func (*driver) EditNamespace(context.Context, model.Namespace, func(map[string]string)) error {
	return fault.Unsupported.New("The namespaces of a Hadoop catalog are directories, and have no properties to change")
}

func (d *driver) checkWritable() error {
	if !d.writable {
		return fault.Unsupported.New("A Hadoop catalog on an object store is read-only, because its writers would overwrite each other's commits")
	}
	return nil
}

// path returns the directory of a namespace or table, and false if no directory could stand for it.
func (d *driver) path(levels model.Namespace) (string, bool) {
	dir := strings.Join(append([]string{d.warehouse}, levels...), "/")
	return dir, !slices.ContainsFunc(levels, isHidden) && len(dir) <= location.MaxLength-len("/metadata/v4294967296.gz.metadata.json")
}

func (d *driver) tablePath(id model.Ident) (string, bool) {
	dir, valid := d.path(id.Namespace.Child(id.Name))
	return dir, valid && len(id.Namespace) > 0
}

// isHidden reports whether a name cannot be a single directory, or starts with a dot, as the trash does.
func isHidden(name string) bool {
	const longest = 255
	return model.CheckName(name) != nil || len(name) > longest || name[0] == '.' || strings.ContainsAny(name, `/\:`)
}

// checkNewName also refuses characters that have a meaning in a URI or a glob, because the name goes into the location
// unescaped.
func (d *driver) checkNewName(levels model.Namespace) error {
	if _, valid := d.path(levels); !valid || strings.ContainsAny(levels[len(levels)-1], "?#%*") {
		return fault.BadRequest.New(`Invalid name %s: in a Hadoop catalog a name is a directory's, of at most 255 bytes, `+
			`and may not start with a dot or hold any of / \ : ? # %% *`, levels)
	}
	return nil
}

// unknownUnlessRefused is for the error of a write to storage. Storage reports every failure as fault.Unavailable, even
// one that the file system may still apply, and here the write is the commit itself.
func unknownUnlessRefused(err error) error {
	if err == nil || fault.IsRefusal(err) {
		return err
	}
	return fault.StateUnknown.Wrap(errors.New(err.Error()), "%s", fault.From(err).Message)
}
