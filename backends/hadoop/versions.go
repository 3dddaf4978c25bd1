package hadoop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"

	"icebroker/backends/bridge"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

const (
	hintFile = "/metadata/version-hint.text"
	// hintChecksum is written by Hadoop's local file system, which then distrusts a hint that we have replaced.
	hintChecksum = "/metadata/.version-hint.text.crc"
)

// suffixes are in the order in which Java looks for them.
var (
	suffixes    = []string{".metadata.json", ".gz.metadata.json", ".metadata.json.gz"}
	versionName = regexp.MustCompile(`^v([1-9]\d{0,9})(\.metadata\.json|\.gz\.metadata\.json|\.metadata\.json\.gz)$`)
)

func versionFile(dir string, version int64, suffix string) string {
	return fmt.Sprintf("%s/metadata/v%d%s", dir, version, suffix)
}

// newestVersion returns 0 if the entries hold none.
func newestVersion(entries []storage.Entry) (newest int64) {
	for _, entry := range entries {
		if parts := versionName.FindStringSubmatch(entry.Name); parts != nil {
			version, _ := strconv.ParseInt(parts[1], 10, 64)
			newest = max(newest, version)
		}
	}
	return newest
}

// Read reports a namespace's name as taken. Otherwise a table could be created around other tables.
func (d *driver) Read(ctx context.Context, id model.Ident) (bridge.Pointer, error) {
	dir, valid := d.tablePath(id)
	if !valid {
		return bridge.Pointer{}, nil
	}
	if pointer, err := d.newestPointer(ctx, dir); pointer.Kind != "" || err != nil {
		return pointer, err
	}
	switch kind, err := d.kindAt(ctx, dir); {
	case kind == "" || err != nil:
		return bridge.Pointer{}, err
	case kind == model.KindTable: // it has just been created, or else has lost its files
		if pointer, err := d.newestPointer(ctx, dir); pointer.Kind != "" || err != nil {
			return pointer, err
		}
	}
	return bridge.Pointer{Kind: bridge.KindForeign}, nil
}

// newestPointer uses the version hint only as a starting point. The hint is written after a commit, so it may be
// behind, missing or damaged.
func (d *driver) newestPointer(ctx context.Context, dir string) (bridge.Pointer, error) {
	hint, err := d.files.Read(ctx, dir+hintFile)
	if ignoreNotFound(err) != nil {
		return bridge.Pointer{}, err
	}
	if version, err := strconv.ParseInt(strings.TrimSpace(string(hint)), 10, 32); err == nil {
		if pointer, err := d.newestFrom(ctx, dir, version); pointer.Kind != "" || err != nil {
			return pointer, err
		}
	}
	return d.newestListed(ctx, dir)
}

// newestListed returns the zero Pointer if the table's directory holds no version.
func (d *driver) newestListed(ctx context.Context, dir string) (bridge.Pointer, error) {
	for vanished := int64(0); ; { // later commits may delete the newest file that a listing has shown
		entries, err := d.files.List(ctx, dir+"/metadata")
		newest := newestVersion(entries)
		if err != nil || newest <= vanished {
			return bridge.Pointer{}, err
		}
		if pointer, err := d.newestFrom(ctx, dir, newest); pointer.Kind != "" || err != nil {
			return pointer, err
		}
		vanished = newest
	}
}

// newestFrom returns the zero Pointer if the first version does not exist.
func (d *driver) newestFrom(ctx context.Context, dir string, version int64) (newest bridge.Pointer, err error) {
	for ; ; version++ {
		next, err := d.pointerAt(ctx, dir, version)
		if err != nil {
			return bridge.Pointer{}, err
		}
		if next.Kind == "" {
			return newest, nil
		}
		newest = next
	}
}

func (d *driver) pointerAt(ctx context.Context, dir string, version int64) (bridge.Pointer, error) {
	for _, suffix := range suffixes {
		file := versionFile(dir, version, suffix)
		if entry, err := d.files.Stat(ctx, file); !errors.Is(err, fault.NotFound) {
			return bridge.Pointer{Kind: model.KindTable, MetadataLocation: file, Stamp: entry.Stamp, Version: version}, err
		}
	}
	return bridge.Pointer{}, nil
}

// writeHint cannot fail a commit, which has already happened.
func (d *driver) writeHint(ctx context.Context, dir string, version int64) {
	err := d.files.Delete(ctx, dir+hintChecksum, dir+hintFile)
	if err == nil {
		err = d.files.Create(ctx, dir+hintFile, strconv.AppendInt(nil, version, 10))
	}
	if err != nil && !errors.Is(err, fault.AlreadyExists) {
		slog.WarnContext(ctx, "Could not update a version hint", "table", dir, "error", err)
	}
}
