package metadata

import (
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"icebroker/internal/fault"
	"icebroker/internal/memory"
)

// Limits of a manifest or a manifest list. iceberg-go has no way to set any, limits only a block, and returns a manifest
// list whole. So it never sees a stored file, only small batches of records that have passed these.
const (
	// maxAvroFileSize, maxAvroBlockSize and maxAvroRecordSize count bytes after decompression.
	maxAvroFileSize   = 512 << 20
	maxAvroBlockSize  = 64 << 20
	maxAvroRecordSize = 4 << 20
	maxAvroHeaderSize = 16 << 20
	maxAvroSchemaSize = 256 << 10
	// maxAvroSchemaTypes counts a named type at each use, because a short schema can describe a huge record that way.
	maxAvroSchemaTypes = 2000

	usualAvroBlockSize = maxAvroBlockSize >> 8
	// decodedPerStoredByte is the most that a byte of a record takes once decoded, as an element of an array.
	decodedPerStoredByte = 32

	recordsPerBatch, bytesPerBatch = 1000, 256 << 10
)

// avroHeader and avroBlock are the parts of an Avro object container file.
type (
	avroHeader struct {
		Magic    [4]byte           `avro:"magic"`
		Metadata map[string][]byte `avro:"meta"`
		Sync     [16]byte          `avro:"sync"`
	}
	avroBlock struct {
		Count   int64    `avro:"count"`
		Records []byte   `avro:"records"`
		Sync    [16]byte `avro:"sync"`
	}
)

var (
	avroMagic        = [4]byte{'O', 'b', 'j', 1}
	avroHeaderSchema = avro.MustSchemaFor[avroHeader]()
	avroBlockSchema  = avro.MustSchemaFor[avroBlock]()
)

// avroFile is an object container file whose header and size are within the limits.
type avroFile struct {
	header       avroHeader
	storedBlocks []byte
	schema       *avroSchema
}

// openAvro decompresses the whole file once and keeps none of it, so that one past the limits is refused before any
// record is acted on.
func openAvro(content []byte) (*avroFile, error) {
	file, start := new(avroFile), content[:min(len(content), maxAvroHeaderSize)]
	rest, err := avroHeaderSchema.Decode(start, &file.header)
	if err != nil || file.header.Magic != avroMagic {
		return nil, fmt.Errorf("it does not start with an Avro header of at most %d MiB", maxAvroHeaderSize>>20)
	}
	file.storedBlocks = content[len(start)-len(rest):]
	if file.schema, err = parseAvroSchema(file.header.Metadata["avro.schema"]); err != nil {
		return nil, err
	}
	size := 0
	return file, file.eachBlock(func(block avroBlock) error {
		if size += len(block.Records); size > maxAvroFileSize {
			return fault.TooLarge.New("it decompresses to more than %d MiB", maxAvroFileSize>>20)
		}
		return nil
	})
}

// eachBlock calls use with each block, decompressed.
func (f *avroFile) eachBlock(use func(avroBlock) error) error {
	name := string(f.header.Metadata["avro.codec"])
	codec, err := avroCodec(name)
	blocks := &decompressor{name: name, codec: codec, bound: usualAvroBlockSize}
	defer blocks.close()
	for rest := f.storedBlocks; err == nil && len(rest) > 0; {
		var block avroBlock
		if block, rest, err = f.readBlock(rest, blocks); err == nil {
			err = use(block)
		}
	}
	return err
}

// avroCodec returns nil for a file that is not compressed.
func avroCodec(name string) (ocf.Codec, error) {
	switch name {
	case "", "null":
		return nil, nil
	case "deflate":
		return ocf.DeflateCodec(flate.DefaultCompression), nil
	case "snappy":
		return ocf.SnappyCodec(), nil
	case "zstandard":
		return ocf.ZstdCodec(nil, nil)
	}
	return nil, fmt.Errorf("its codec %.20q is not supported", name)
}

func (f *avroFile) readBlock(stored []byte, blocks *decompressor) (block avroBlock, rest []byte, err error) {
	release, err := memory.Reserve(storedSize(stored), "A block")
	if err != nil {
		return block, nil, err
	}
	rest, err = avroBlockSchema.Decode(stored, &block)
	release()
	if err != nil || block.Sync != f.header.Sync || block.Count < 0 {
		return block, nil, errors.New("a block is damaged or cut short")
	}
	if blocks.codec != nil && block.Count > 0 {
		block.Records, err = blocks.decompress(block.Records)
	}
	if memory.IsShort(err) {
		return block, nil, err
	}
	if err != nil || len(block.Records) > maxAvroBlockSize {
		return block, nil, fault.IllegalArgument.Wrap(err, "a block is damaged, or decompresses to more than %d MiB", maxAvroBlockSize>>20)
	}
	return block, rest, nil
}

// storedSize is the length of the first block's records, which decoding copies.
func storedSize(blocks []byte) int {
	_, countLength := binary.Varint(blocks)
	size, _ := binary.Varint(blocks[max(countLength, 0):])
	return int(min(size, int64(len(blocks))))
}

// decompressor tries ever larger bounds, because a block does not state its size.
type decompressor struct {
	name string
	// codec is nil for a file that is not compressed.
	codec ocf.Codec
	bound int
}

func (d *decompressor) decompress(stored []byte) ([]byte, error) {
	for {
		release, err := memory.Reserve(2*d.bound, "Decompressing a block") // the buffer is copied as it grows
		if err != nil {
			return nil, err
		}
		records, err := d.codec.(ocf.BoundedDecompressor).DecompressBounded(stored, int64(d.bound))
		if release(); err == nil || d.bound >= maxAvroBlockSize {
			return records, err
		}
		d.close() // the zstandard codec keeps the first bound that it is given
		d.bound *= 4
		if d.codec, err = avroCodec(d.name); err != nil {
			return nil, err
		}
	}
}

func (d *decompressor) close() {
	if d.codec != nil {
		_ = d.codec.Close()
	}
}

// eachBatch calls use with small, uncompressed container files that hold the file's records. Their header has the
// file's schema and the given metadata. A batch ends at recordsPerBatch records, or once it has bytesPerBatch bytes.
func (f *avroFile) eachBatch(metadata map[string][]byte, use func(container []byte) error) error {
	header := avroHeader{Magic: avroMagic, Metadata: map[string][]byte{"avro.schema": f.header.Metadata["avro.schema"]}}
	maps.Copy(header.Metadata, metadata)
	encodedHeader, err := avroHeaderSchema.AppendEncode(nil, &header)
	if err != nil {
		return err
	}
	var batch avroBlock
	flush := func() error {
		container, err := avroBlockSchema.AppendEncode(slices.Clip(encodedHeader), &batch)
		if err != nil {
			return err
		}
		batch = avroBlock{Records: batch.Records[:0]}
		return use(container)
	}
	err = f.eachRecord(func(record []byte) error {
		batch.Count, batch.Records = batch.Count+1, append(batch.Records, record...)
		if batch.Count < recordsPerBatch && len(batch.Records) < bytesPerBatch {
			return nil
		}
		return flush()
	})
	if err != nil || batch.Count == 0 {
		return err
	}
	return flush()
}

// eachRecord calls use with each record, still encoded.
func (f *avroFile) eachRecord(use func(record []byte) error) error {
	return f.eachBlock(func(block avroBlock) error {
		for ; block.Count > 0; block.Count-- {
			rest, err := f.schema.skipRecord.Decode(block.Records, new(struct{}))
			size := len(block.Records) - len(rest)
			switch {
			case err != nil:
				return err
			case size > maxAvroRecordSize:
				return fault.TooLarge.New("a record is larger than %d MiB", maxAvroRecordSize>>20)
			case size == 0 || block.Count == 1 && len(rest) > 0:
				return errors.New("a block's size does not match its count of records")
			}
			if err := use(block.Records[:size]); err != nil {
				return err
			}
			block.Records = rest
		}
		return nil
	})
}
