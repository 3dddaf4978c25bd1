package plain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"icebroker/internal/location"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

const (
	maxPartitions = 100_000
	maxFiles      = 500_000
	// partitionsPerGroup is how many neighbouring partitions share a manifest, on average.
	partitionsPerGroup = 16
	parallelRequests   = 16
)

// otherFormats maps the directories in which table formats keep their logs to those formats.
var otherFormats = map[string]string{"_delta_log": "Delta Lake", ".hoodie": "Hudi", "_spark_metadata": "a Spark streaming query"}

type dataFile struct {
	Path, Stamp string
	Size        int64
}

// directory is a partition, or a whole table that has none.
type directory struct {
	values []string
	// path is spelled as the metastore has it.
	path  string
	at    location.Location
	files []dataFile
}

// group is the directories whose files one manifest lists.
type group struct {
	directories []*directory
	// digest changes whenever one of their files does.
	digest string
}

// listing is one look at a table's partitions and files.
type listing struct {
	// places are the table's location, and then the partitions that lie outside it.
	places []string
	groups []group
}

func (t *Tables) list(ctx context.Context, id model.Ident, d *definition) (*listing, error) {
	top, err := t.parseAllowed(id, d.Location)
	if err != nil {
		return nil, err
	}
	directories := []*directory{{path: d.Location, at: top}}
	if d.KeyCount > 0 {
		if directories, err = t.partitions(ctx, id, d); err != nil {
			return nil, err
		}
	}
	w := &walk{files: t.files, directories: map[location.Location]*directory{}}
	found := &listing{}
	for _, dir := range directories {
		if w.directories[dir.at] != nil {
			return nil, unservable("two of its partitions have the location %s", dir.path)
		}
		if w.directories[dir.at] = dir; !top.Contains(dir.at) {
			found.places = append(found.places, dir.path)
		}
	}
	slices.Sort(found.places)
	found.places = slices.Insert(found.places, 0, d.Location)
	walkers, ctx := errgroup.WithContext(ctx)
	walkers.SetLimit(parallelRequests)
	for _, place := range found.places {
		walkers.Go(func() error { return w.gather(ctx, place, top) })
	}
	if err := walkers.Wait(); err != nil {
		return nil, err
	}
	found.groups = groupsOf(directories)
	return found, nil
}

func (t *Tables) parseAllowed(id model.Ident, text string) (location.Location, error) {
	allowed, _ := location.ParseSet(t.catalog.AllowedLocations(id.Namespace)...)
	at, err := location.Parse(text)
	if err != nil || !allowed.Contains(at) {
		return at, unservable("%s is outside the catalog's allowed locations", text)
	}
	return at, nil
}

func (t *Tables) partitions(ctx context.Context, id model.Ident, d *definition) (directories []*directory, _ error) {
	for partition, err := range t.source.PlainPartitions(ctx, t.gate, id) {
		if err != nil {
			return nil, err
		}
		if err := d.checkStorage(partition.Storage); err != nil {
			return nil, unservable("%v", err)
		}
		dir := &directory{values: partition.Values, path: strings.TrimRight(partition.Storage.Location, "/")}
		if dir.at, err = t.parseAllowed(id, dir.path); err != nil {
			return nil, err
		}
		if directories = append(directories, dir); len(directories) > maxPartitions {
			return nil, unservable("it has more than %d partitions", maxPartitions)
		}
	}
	slices.SortFunc(directories, func(a, b *directory) int { return slices.Compare(a.values, b.values) })
	return directories, nil
}

// walk hands each data file to the directory that it lies in.
type walk struct {
	files       storage.Datasets
	directories map[location.Location]*directory
	count       atomic.Int64
}

// gather lists one place. A directory takes its files from exactly one: the table's location if that holds it, or else its own.
func (w *walk) gather(ctx context.Context, place string, top location.Location) (refusal error) {
	root, _ := location.Parse(place)
	err := w.files.Walk(ctx, place, func(entry storage.Entry) bool {
		segments := strings.Split(entry.Name, "/")
		if format := otherFormats[segments[0]]; format != "" {
			refusal = unservable("%s/%s shows that %s decides which of its files count", place, segments[0], format)
			return false
		}
		name := segments[len(segments)-1]
		at := root
		at.Path = storage.KeyPrefix(root) + entry.Name
		for depth := len(segments) - 1; depth >= 0 && entry.Size > 0 && !isHidden(segments[depth]); depth-- {
			at, _ = at.Parent()
			switch dir := w.directories[at]; {
			case dir == nil:
				continue
			case top.Contains(at) != (root == top) || root != top && at != root:
			case depth < len(segments)-1:
				refusal = unservable("it has files in %s, a subdirectory that Hive reads and Spark does not", place+"/"+path.Dir(entry.Name))
			case w.count.Add(1) > maxFiles:
				refusal = unservable("it has more than %d files", maxFiles)
			default:
				dir.files = append(dir.files, dataFile{Path: dir.path + "/" + name, Stamp: entry.Stamp, Size: entry.Size})
			}
			break
		}
		return refusal == nil
	})
	return cmp.Or(err, refusal)
}

// isHidden is Spark's rule for the name of a file or directory.
func isHidden(name string) bool {
	return strings.HasPrefix(name, "_") && !strings.Contains(name, "=") || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "._COPYING_")
}

// groupsOf ends a group at partitions that their own values choose, so that a change to one leaves the other groups alone.
func groupsOf(directories []*directory) (groups []group) {
	var open group
	hash := sha256.New()
	for i, dir := range directories {
		if len(dir.files) > 0 {
			slices.SortFunc(dir.files, func(a, b dataFile) int { return strings.Compare(a.Path, b.Path) })
			open.directories = append(open.directories, dir)
			_, _ = fmt.Fprintf(hash, "%q %#v\n", dir.values, dir.files)
		}
		isLast := i == len(directories)-1 || sha256.Sum256(fmt.Appendf(nil, "%q", dir.values))[0]%partitionsPerGroup == 0
		if isLast && len(open.directories) > 0 {
			open.digest = hex.EncodeToString(hash.Sum(nil))
			groups, open = append(groups, open), group{}
			hash.Reset()
		}
	}
	return groups
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
