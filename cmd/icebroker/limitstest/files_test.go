//go:build integration && linux

package limitstest

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/broker/brokertest"
)

const neverFits, doesNotFitNow = "this server's memory allows for one file", "which other requests are using"

// overwrite makes tables, and replaces each one's metadata file as a writer with a vended credential can. The server
// then restarts, so that it has none of them cached.
func (s *server) overwrite(count int, write func(path string, original []byte) error) (paths []string) {
	for i := range count {
		name := fmt.Sprint("t", i)
		file := strings.TrimPrefix(s.writer.Post(tables, brokertest.Table(name)).Want(http.StatusOK).Get("metadata-location").Str, "file://")
		original, err := os.ReadFile(file)
		require.NoError(s.t, errors.Join(err, write(file, original)))
		paths = append(paths, tables+"/"+name)
	}
	s.Stop(os.Interrupt)
	s.Restart(s.t)
	return paths
}

// atOnce sends a request to each path. Each must get the wanted status, at the latest when it is sent again alone
// after it was told to wait for memory.
func (s *server) atOnce(method string, paths []string, suffix, body string, want int, saying string) {
	var requests sync.WaitGroup
	statuses, replies := make([]int, len(paths)), make([]string, len(paths))
	for i, path := range paths {
		requests.Go(func() { statuses[i], replies[i] = send(s.writer, method, path+suffix, body) })
	}
	requests.Wait()
	for i, path := range paths {
		if strings.Contains(replies[i], doesNotFitNow) {
			statuses[i], replies[i] = send(s.writer, method, path+suffix, body)
		}
		assert.Equal(s.t, want, statuses[i], replies[i])
		assert.Contains(s.t, replies[i], saying)
	}
}

func sparse(size int64) func(string, []byte) error {
	return func(path string, _ []byte) error { return os.Truncate(path, size) }
}

func withMember(member string) func(string, []byte) error {
	return func(path string, original []byte) error {
		original = bytes.Replace(original, []byte(`"properties"`), []byte(`"former-properties"`), 1)
		return os.WriteFile(path, slices.Concat([]byte("{"+member+","), original[1:]), 0o600)
	}
}

// inflating is a gzip file whose trailer states only the size of its last MiB.
func inflating(mebibytes int) func(string, []byte) error {
	var part bytes.Buffer
	packer := gzip.NewWriter(&part)
	_, err := packer.Write(bytes.Repeat([]byte(" "), 1<<20))
	err = errors.Join(err, packer.Close())
	return func(path string, _ []byte) error {
		return errors.Join(err, os.WriteFile(path, bytes.Repeat(part.Bytes(), mebibytes), 0o600))
	}
}

func TestIntegrationOverwrittenMetadataFilesAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		write  func(string, []byte) error
		saying string
	}{
		"too large":            {sparse(500 << 20), neverFits},
		"too large together":   {sparse(70 << 20), "Invalid metadata"},
		"inflating":            {inflating(500), neverFits},
		"too costly to decode": {withMember(`"properties":{` + numbered(`"%x":""`, 1_000_000) + "}"), neverFits},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			paths := s.overwrite(8, c.write)
			s.withinCap(func() {
				s.atOnce(http.MethodGet, paths, "", "", http.StatusInternalServerError, c.saying)
				s.writer.Post(tables+"/written", brokertest.Append("main", 0, 1, 1)).Want(http.StatusOK)
			})
		})
	}
}

func TestIntegrationCostlyMetadataFilesThatFitOneByOne(t *testing.T) {
	s := start(t)
	paths := s.overwrite(8, withMember(`"properties":{`+numbered(`"%x":""`, 180_000)+"}"))
	s.withinCap(func() {
		s.atOnce(http.MethodGet, paths, "", "", http.StatusOK, "")
		s.atOnce(http.MethodPost, paths, "", commit("", `{"action":"set-properties","updates":{"k":"v"}}`), http.StatusOK, "")
	})
}

// A commit copies a property's text several times, so 80 MiB of it would take more than the server has.
func TestIntegrationACommitBesideOneLongProperty(t *testing.T) {
	for mebibytes, want := range map[int]int{24: http.StatusOK, 80: http.StatusInternalServerError} {
		s := start(t)
		paths := s.overwrite(1, withMember(`"properties":{"p":"`+strings.Repeat("x", mebibytes<<20)+`"}`))
		s.withinCap(func() {
			s.atOnce(http.MethodPost, paths, "", commit("", `{"action":"set-properties","updates":{"k":"v"}}`), want, "")
		})
	}
}

func TestIntegrationACommitCannotMakeATableUnreadable(t *testing.T) {
	s := start(t)
	grow := func(prefix string) string {
		return commit("", `{"action":"set-properties","updates":{`+numbered(`"`+prefix+`%x":""`, 150_000)+`}}`)
	}
	s.withinCap(func() {
		s.postAtOnce(1, s.writer, tables+"/written", grow("x"), http.StatusOK)
		s.writer.Post(tables+"/written", grow("y")).Want(http.StatusRequestEntityTooLarge, neverFits)
	})
	s.Stop(os.Interrupt)
	s.Restart(t)
	s.writer.Get(tables + "/written").Want(http.StatusOK)
}

func avroBytes(content []byte) []byte {
	return append(binary.AppendVarint(nil, int64(len(content))), content...)
}

// inflatingList is a small manifest list, whose records name a manifest of 1 MiB each.
func inflatingList(t *testing.T, blocks, recordsPerBlock int) []byte {
	const schema = `{"type":"record","name":"manifest_file","fields":[{"name":"manifest_path","type":"string"},
		{"name":"manifest_length","type":"long"},{"name":"partition_spec_id","type":"int"}]}`
	syncMarker := make([]byte, 16)
	list := binary.AppendVarint([]byte("Obj\x01"), 2)
	for _, text := range []string{"avro.schema", schema, "avro.codec", "deflate"} {
		list = append(list, avroBytes([]byte(text))...)
	}
	list = append(append(list, 0), syncMarker...)

	var records bytes.Buffer
	deflater, err := flate.NewWriter(&records, flate.BestCompression)
	require.NoError(t, err)
	_, err = deflater.Write(bytes.Repeat(append(avroBytes(bytes.Repeat([]byte("a"), 1<<20)), 0, 0), recordsPerBlock))
	require.NoError(t, errors.Join(err, deflater.Close()))
	block := slices.Concat(binary.AppendVarint(nil, int64(recordsPerBlock)), avroBytes(records.Bytes()), syncMarker)
	return append(list, bytes.Repeat(block, blocks)...)
}

// appendList commits a snapshot with this manifest list, padded to a size.
func (s *server) appendList(table string, content []byte, size int) {
	list := s.writer.Get(table).Get("metadata.location").Str + "/metadata/snap-1.avro"
	path := strings.TrimPrefix(list, "file://")
	require.NoError(s.t, errors.Join(os.WriteFile(path, content, 0o600), os.Truncate(path, int64(max(size, len(content))))))
	s.writer.Post(table, strings.Replace(brokertest.Append("main", 0, 1, 1), "file:///nowhere/snap-1.avro", list, 1)).Want(http.StatusOK)
}

func TestIntegrationPlansAndPurgesOfCostlyListsAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		content []byte
		size    int
	}{
		"too large":            {nil, 500 << 20},
		"too costly to decode": {inflatingList(t, 30, 4), 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			paths := s.overwrite(4, func(string, []byte) error { return nil })
			for _, path := range paths {
				s.appendList(path, c.content, c.size)
			}
			s.withinCap(func() {
				s.atOnce(http.MethodPost, paths, "/plan", "{}", http.StatusRequestEntityTooLarge, neverFits)
				s.atOnce(http.MethodDelete, paths, "?purgeRequested=true", "", http.StatusNoContent, "")
				if c.size > 0 {
					require.Eventually(t, func() bool { return strings.Count(s.Log(), "job is given up") == len(paths) }, time.Minute, 20*time.Millisecond)
				}
			})
		})
	}
}

func TestIntegrationAPurgeOfAListThatInflatesToGigabytes(t *testing.T) {
	s, content := start(t), inflatingList(t, 400, 4)
	require.Less(t, len(content), 2<<20)
	s.withinCap(func() {
		s.appendList(tables+"/written", content, 0)
		s.writer.Delete(tables + "/written?purgeRequested=true").Want(http.StatusNoContent)
		require.Eventually(t, func() bool { return strings.Contains(s.Log(), "decompresses to more than 512 MiB") }, time.Minute, 20*time.Millisecond)
	})
	s.Stop(os.Interrupt)
	s.Restart(t)
	s.withinCap(func() { s.writer.Get(tables + "/written").Want(http.StatusNotFound) })
}
