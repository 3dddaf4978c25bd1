package locations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/storage"
)

// newerCandidates bounds the files that are read to find one of the same table.
const newerCandidates = 100

// versionOf returns the number that a metadata file's name begins with, or -1.
func versionOf(name string) int {
	digits, _, _ := strings.Cut(name, "-")
	version, err := strconv.Atoi(digits)
	if err != nil || !strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".metadata.json") {
		return -1
	}
	return version
}

// newerMetadata returns the latest metadata file of a table that lies beside the one that its catalog points to, or "" if
// that one is the latest. A store that was restored from a backup points to old files.
func (c *Catalog) newerMetadata(ctx context.Context, current string) (string, error) {
	cut := strings.LastIndexByte(current, '/')
	version := versionOf(current[cut+1:])
	if cut < 0 || version < 0 {
		return "", nil
	}
	entries, err := c.Files.List(ctx, current[:cut])
	if entries = slices.DeleteFunc(entries, func(e storage.Entry) bool { return e.IsDir || versionOf(e.Name) <= version }); len(entries) == 0 {
		return "", ignoreAbsence(err)
	}
	slices.SortFunc(entries, func(a, b storage.Entry) int {
		return cmp.Or(versionOf(b.Name)-versionOf(a.Name), b.Modified.Compare(a.Modified))
	})
	// A dropped table of the same name may have left files here. The current file may have been deleted as obsolete.
	own, err := c.uuidIn(ctx, current)
	if err != nil {
		return "", err
	}
	for _, entry := range entries[:min(len(entries), newerCandidates)] {
		file := current[:cut+1] + entry.Name
		if uuid, err := c.uuidIn(ctx, file); err != nil {
			return "", err
		} else if uuid != "" && cmp.Or(own, uuid) == uuid {
			return file, nil
		}
	}
	return "", nil
}

// uuidIn returns "" for a file that is missing or damaged.
func (c *Catalog) uuidIn(ctx context.Context, file string) (string, error) {
	document, err := c.Files.Read(ctx, file)
	if err != nil && !fault.Is(err, fault.TooLarge) {
		return "", ignoreAbsence(err)
	}
	var summary metadata.Summary
	if document, err = metadata.Decode(document); err == nil {
		summary, err = metadata.InRoom(document, metadata.Summarize)
	}
	if isPassing(ctx, err) {
		return "", err
	}
	return summary.UUID, nil
}

// Outdated looks whether a table has newer metadata than its catalog points to. It returns nil if not.
func (c *Catalog) Outdated(ctx context.Context, sighting model.Sighting) (*Finding, error) {
	newer, err := c.newerMetadata(ctx, sighting.MetadataLocation)
	if newer == "" {
		return nil, err
	}
	// A commit may have written the file just now.
	if now, err := c.Sight(ctx, sighting.Ident); err != nil || now.MetadataLocation != sighting.MetadataLocation {
		return nil, err
	}
	remedy := fmt.Sprintf("To take it, before anyone commits to the table: icebroker register --overwrite %s %s", pathWord(c.Name, sighting.Ident), shellWord(newer))
	return &Finding{Table: sighting.Ident, Trouble: Outdated, Place: newer, Detail: "It has newer metadata than the catalog points to", Remedy: remedy}, nil
}

// outdated is Outdated for a record, in a catalog whose pointers a restore can set back.
func (c *Catalog) outdated(ctx context.Context, t *Table) (*Finding, error) {
	if !c.isNative() || t.Kind != model.KindTable {
		return nil, nil
	}
	finding, err := c.Outdated(ctx, model.Sighting{Ident: t.Ident, MetadataLocation: t.MetadataLocation})
	if fault.IsRefusal(err) {
		return nil, nil // it is reported as broken, or as outside
	}
	return finding, err
}
