package metadata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenientJSON is for JSON that is stored already, or was checked on its way in: it takes what Java's parser takes.
var lenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// scanner walks JSON and hands out its parts as slices of the source, without copying.
type scanner struct {
	jsontext.Decoder
	source []byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// scan has read consume the one JSON value in source.
func scan(source []byte, read func(*scanner) error) error {
	s := scanners.Get().(*scanner)
	s.source = source
	s.Reset(bytes.NewBuffer(source), lenientJSON) // a decoder reads a bytes.Buffer in place
	defer func() {
		s.source = nil
		s.Reset(new(bytes.Buffer))
		scanners.Put(s)
	}()
	if err := read(s); err != nil {
		return err
	}
	if _, err := s.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("unexpected text after the JSON value")
	}
	return nil
}

// members calls read, which must consume the value, for each member of the next object.
func (s *scanner) members(read func(name []byte) error) error {
	return s.within('{', '}', func() error {
		quoted, err := s.ReadValue()
		if err != nil {
			return err
		}
		return read(unquote(quoted))
	})
}

// elements calls read, which must consume the value, for each element of the next array.
func (s *scanner) elements(read func() error) error { return s.within('[', ']', read) }

func (s *scanner) within(open, end jsontext.Kind, read func() error) error {
	token, err := s.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != open {
		return fmt.Errorf("expected %v but found %v", open, token.Kind())
	}
	for s.PeekKind() != end {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = s.ReadToken()
	return err
}

// capture returns the value that read consumes.
func (s *scanner) capture(read func() error) ([]byte, error) {
	start := s.InputOffset()
	err := read()
	end := s.InputOffset()
	return bytes.TrimLeft(s.source[start:end:end], " \t\r\n,:"), err
}

func (s *scanner) skip() error {
	_, err := s.ReadValue()
	return err
}

// checkDepth consumes a value, unless it nests more than MaxRequestDepth levels.
func (s *scanner) checkDepth() error {
	for {
		if _, err := s.ReadToken(); err != nil || s.StackDepth() == 0 {
			return err
		}
		if s.StackDepth() > MaxRequestDepth {
			return fmt.Errorf("it nests more than %d levels deep", MaxRequestDepth)
		}
	}
}

func splitObject(raw []byte) (*rawObject, error) {
	members := &rawObject{rawCollection[string]{mutable: true, entries: make([]rawEntry[string], 0, 8)}}
	return members, scan(raw, func(s *scanner) error {
		return s.members(func(name []byte) error {
			value, err := s.capture(s.skip)
			members.add(string(name), value)
			return err
		})
	})
}

func splitArray(raw []byte) ([][]byte, error) {
	var elements [][]byte
	err := scan(raw, func(s *scanner) error {
		return s.elements(func() error {
			element, err := s.capture(s.skip)
			elements = append(elements, element)
			return err
		})
	})
	return elements, err
}

// The functions below read values whose JSON type is checked already. For any other, they return an empty value.

func objectOf(raw []byte) *rawObject {
	if raw == nil {
		return &rawObject{rawCollection[string]{mutable: true}}
	}
	members, _ := splitObject(raw)
	return members
}

func elementsOf(raw []byte) [][]byte {
	elements, _ := splitArray(raw)
	return elements
}

func intOf(raw []byte) int64 {
	number, _ := strconv.ParseInt(string(raw), 10, 64)
	return number
}

func textOf(raw []byte) string { return string(unquote(raw)) }

func textsOf(raw []byte) []string {
	var texts []string
	for _, element := range elementsOf(raw) {
		texts = append(texts, textOf(element))
	}
	return texts
}

func textMapOf(raw []byte) map[string]string {
	entries := objectOf(raw).entries
	texts := make(map[string]string, len(entries))
	for _, member := range entries {
		texts[member.key] = textOf(member.raw)
	}
	return texts
}

func unquote(raw []byte) []byte {
	if !startsWith(raw, '"') {
		return nil
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // invalid UTF-8 becomes U+FFFD
	return text
}

func quote(text string) []byte { return appendQuoted(nil, text) }

func appendQuoted(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // invalid UTF-8 becomes U+FFFD
	return out
}

func encodeInt(value int64) []byte { return strconv.AppendInt(nil, value, 10) }

func encodeArray(elements [][]byte) []byte {
	return append(append([]byte{'['}, bytes.Join(elements, []byte{','})...), ']')
}

func startsWith(raw []byte, first byte) bool { return len(raw) > 0 && raw[0] == first }
