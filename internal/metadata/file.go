package metadata

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/memory"
)

const (
	// MaxSize is the most JSON that one metadata file may hold, after decompression.
	MaxSize = 512 << 20
	// MaxRequestDepth is how deep the JSON in a request may nest: about 80 levels of structs.
	// Files may nest to the JSON library's limit, 10,000.
	MaxRequestDepth = 256

	gzipSuffix = ".gz.metadata.json"
	// maxDeflateRatio is the most that deflate can shrink anything.
	maxDeflateRatio = 1032
)

// Decode returns the JSON in a metadata file. Compression is told by content, because file names are not reliable.
// It also fails as memory.Reserve does.
func Decode(file []byte) ([]byte, error) { return decode(file, MaxSize) }

func decode(file []byte, limit int) ([]byte, error) {
	if bytes.HasPrefix(file, []byte{0x1f, 0x8b}) {
		var err error
		if file, err = gunzip(file, limit+1); memory.IsShort(err) {
			return nil, err
		} else if err != nil {
			return nil, fault.IllegalArgument.New("Invalid metadata file: cannot decompress it: %v", err)
		}
	}
	if len(file) > limit {
		return nil, tooLarge(limit)
	}
	return bytes.TrimPrefix(file, []byte("\ufeff")), nil
}

func tooLarge(limit int) error {
	return fault.TooLarge.New("Metadata is larger than the limit of %d MiB; expire snapshots to shrink it", limit>>20)
}

func gunzip(file []byte, limit int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	// The trailer states the size. It saves growing the buffer, but is only a claim.
	claimed := int(binary.LittleEndian.Uint32(file[len(file)-4:]))
	return memory.ReadAll(reader, min(claimed, len(file)*maxDeflateRatio), limit, "Decompressing the metadata")
}

// compressors are far larger than most views, which are compressed by default.
var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // only an invalid level fails
	return writer
}}

// File returns the bytes to store at location, compressed if its name says so.
func (d *Document) File(location string) []byte {
	if !strings.HasSuffix(location, gzipSuffix) {
		return d.json
	}
	var file bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	writer.Reset(&file)
	_, _ = writer.Write(d.json) // a bytes.Buffer takes every write
	_ = writer.Close()
	writer.Reset(io.Discard)
	compressors.Put(writer)
	return file.Bytes()
}

// FileSuffix is how the name of this document's file ends. Views are compressed by default, tables are not.
func (d *Document) FileSuffix() string {
	codec, chosen := d.summary.Properties[compressionCodec]
	if strings.EqualFold(codec, "gzip") || !chosen && d.IsView() {
		return gzipSuffix
	}
	return ".metadata.json"
}

// NextFile returns a new, unique location for this document's file. previous is the file it replaces, if any.
func (d *Document) NextFile(previous string) string {
	folder := d.summary.Properties[metadataPath]
	if folder == "" {
		folder = trimSlashes(d.summary.Location) + "/metadata"
	}
	version := 0
	if digits, _, found := strings.Cut(path.Base(previous), "-"); found {
		if last, err := strconv.ParseUint(digits, 10, 31); err == nil {
			version = int(last) + 1
		}
	}
	// The pointer must name the key that is written, also for a client that takes "//" literally.
	return fmt.Sprintf("%s/%05d-%s%s", location.SingleSlashes(trimSlashes(folder)), version, uuid.NewString(), d.FileSuffix())
}

// ObsoleteFiles returns the metadata files that left the log in the commit from base to d, if the table asks for
// their deletion. The log of a registered table can name any file, so the caller must check where they lie.
func (d *Document) ObsoleteFiles(base *Document) []string {
	if !isTrue(d.summary.Properties[deleteAfterCommit]) {
		return nil
	}
	kept := setOf(d.MetadataLog())
	var obsolete []string
	for _, file := range base.MetadataLog() {
		if !kept[file] {
			obsolete = append(obsolete, file)
		}
	}
	return obsolete
}

func trimSlashes(location string) string {
	if trimmed := strings.TrimRight(location, "/"); !strings.HasSuffix(trimmed, ":") {
		return trimmed
	}
	return location
}

func setOf[T comparable](values []T) map[T]bool {
	set := make(map[T]bool, len(values))
	for _, value := range values {
		set[value] = true
	}
	return set
}
