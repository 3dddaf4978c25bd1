package icebergapi

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"icebroker/broker"
	"icebroker/broker/api"
	"icebroker/cache"
)

// gzipThreshold is the size below which an answer fits in the first few packets anyway.
const gzipThreshold = 32 << 10

func wantsGzip(r *http.Request, size int) bool {
	if size < gzipThreshold {
		return false
	}
	for coding := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		name, parameter, _ := strings.Cut(coding, ";")
		if strings.EqualFold(strings.TrimSpace(name), "gzip") {
			weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameter), "q="), 64)
			return err != nil || weight > 0
		}
	}
	return false
}

// writeCompressed compresses each metadata file once and caches the result. What follows the metadata differs by
// caller, and is appended uncompressed.
func (a *API) writeCompressed(x *api.Exchange, loaded *broker.Loaded) error {
	if !wantsGzip(x.Request, len(loaded.Metadata)) || loaded.MetadataKey() == "" {
		return writePlain(x, loaded)
	}
	closing, err := appendClosing(nil, loaded)
	if err != nil {
		return err
	}
	start, err := cache.Local(a.Cache, "gzip/"+loaded.MetadataKey(), func() (*gzipStart, int, error) {
		start := deflate([]byte(opening), loaded.Metadata)
		return start, len(start.bytes), nil
	})
	if err == nil {
		writeGzip(x, start, closing)
	}
	return err
}

// gzipStart is a gzip stream that is flushed to a byte boundary but not ended.
type gzipStart struct {
	bytes     []byte
	crc, size uint32
}

func deflate(parts ...[]byte) *gzipStart {
	var start gzipStart
	var out bytes.Buffer
	// Neither this level nor writing to memory can fail.
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	for _, part := range parts {
		_, _ = writer.Write(part)
		start.crc, start.size = crc32.Update(start.crc, crc32.IEEETable, part), start.size+uint32(len(part))
	}
	_ = writer.Flush()
	start.bytes = bytes.Clone(out.Bytes())
	return &start
}

// writeGzip ends a stream with rest in stored blocks (RFC 1951, 3.2.4). So a credential is never compressed together
// with text that someone else chose.
func writeGzip(x *api.Exchange, start *gzipStart, rest []byte) {
	var end []byte
	appendBlock := func(final byte, block []byte) {
		end = binary.LittleEndian.AppendUint16(append(end, final), uint16(len(block)))
		end = append(binary.LittleEndian.AppendUint16(end, ^uint16(len(block))), block...)
	}
	for block := range slices.Chunk(rest, math.MaxUint16) {
		appendBlock(0, block)
	}
	appendBlock(1, nil)
	end = binary.LittleEndian.AppendUint32(end, crc32.Update(start.crc, crc32.IEEETable, rest))
	end = binary.LittleEndian.AppendUint32(end, start.size+uint32(len(rest)))
	x.Header().Set("Content-Encoding", "gzip")
	x.Header().Set("Vary", "Accept-Encoding")
	api.WriteParts(x, http.StatusOK, start.bytes, end)
}
