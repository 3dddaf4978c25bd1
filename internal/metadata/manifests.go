package metadata

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/apache/iceberg-go"

	"icebroker/internal/fault"
	"icebroker/internal/memory"
)

// manifestRef is a manifest as a manifest list, or a v1 snapshot, names it.
type manifestRef struct {
	location string
	content  iceberg.ManifestContent
}

// readManifestList calls use with the manifests of a list, a batch at a time. location is for messages.
func readManifestList(location string, content []byte, use func([]manifestRef) error) error {
	file, err := openAvro(content)
	if err != nil {
		return unreadable(location, err)
	}
	// Given no format version, iceberg-go goes by the list's schema.
	return decodeBatches(location, file, nil, use, func(batch io.Reader) ([]manifestRef, error) {
		listed, err := iceberg.ReadManifestList(batch)
		manifests := make([]manifestRef, len(listed))
		for i, manifest := range listed {
			manifests[i] = manifestRef{manifest.FilePath(), manifest.ManifestContent()}
		}
		return manifests, err
	})
}

// readManifest calls use with the locations of a manifest's data or delete files, a batch at a time. With liveOnly it
// leaves out those that the manifest records as deleted.
func readManifest(manifest manifestRef, content []byte, liveOnly bool, use func(locations []string) error) error {
	file, err := openAvro(content)
	if err == nil {
		err = file.schema.checkPartitionType()
	}
	if err != nil {
		return unreadable(manifest.location, err)
	}
	// The list says what a manifest holds. iceberg-go would refuse one whose own header leaves that out or differs.
	header := map[string][]byte{"content": []byte(manifest.content.String())}
	listed := iceberg.NewManifestFile(int(tableKind.newestFormatVersion()), manifest.location, int64(len(content)), 0, 0).
		Content(manifest.content).Build()
	return decodeBatches(manifest.location, file, header, use, func(batch io.Reader) (locations []string, _ error) {
		entries, err := iceberg.NewManifestReaderWithProjection(listed, batch, iceberg.ManifestEntryProjection{})
		if err != nil {
			return nil, err
		}
		defer entries.Close()
		for {
			entry, err := entries.ReadEntry()
			if errors.Is(err, io.EOF) {
				return locations, nil
			}
			if err != nil {
				return nil, err
			}
			if !liveOnly || entry.Status() != iceberg.EntryStatusDELETED {
				locations = append(locations, entry.DataFile().FilePath())
			}
		}
	})
}

// decodeBatches calls use with what decode makes of each batch of a file. An error from use is returned as it is.
func decodeBatches[T any](location string, file *avroFile, header map[string][]byte,
	use func([]T) error, decode func(batch io.Reader) ([]T, error),
) error {
	var useErr error
	err := file.eachBatch(header, func(batch []byte) error {
		release, err := memory.Reserve(len(batch)*decodedPerStoredByte, "Decoding its records")
		if err != nil {
			return err
		}
		decoded, err := decodeWithoutPanic(decode, batch)
		if release(); err != nil {
			return err
		}
		useErr = use(decoded)
		return useErr
	})
	if err != nil && useErr == nil {
		return unreadable(location, err)
	}
	return err
}

// decodeWithoutPanic is needed because iceberg-go panics on some Avro schemas, and any writer of a table can store one.
func decodeWithoutPanic[T any](decode func(io.Reader) ([]T, error), batch []byte) (decoded []T, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("its Avro schema is not Iceberg's (%v)", failure)
		}
	}()
	return decode(bytes.NewReader(batch))
}

func unreadable(location string, cause error) error {
	if memory.IsShort(cause) {
		return fault.From(cause).Kind.Wrap(cause, "Cannot read %s: %s", location, fault.From(cause).Message)
	}
	kind := fault.IllegalArgument
	if errors.Is(cause, fault.TooLarge) {
		kind = fault.TooLarge
	}
	return kind.New("Cannot read %s as a manifest or a manifest list: %v", location, cause)
}
