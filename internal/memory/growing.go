package memory

import (
	"bytes"
	"errors"
	"io"
)

// ReadAll reads up to limit bytes, and reserves room for them as they come. expected is a guess at their number.
func ReadAll(reader io.Reader, expected, limit int, what string) ([]byte, error) {
	var content []byte
	for size := max(expected, 0) + bytes.MinRead; len(content) < limit; size *= 2 {
		size = min(size, limit)
		release, err := Reserve(size, what)
		if err != nil {
			return nil, err
		}
		content = append(make([]byte, 0, size), content...)
		release()
		for len(content) < size {
			count, err := reader.Read(content[len(content):size])
			if content = content[:len(content)+count]; errors.Is(err, io.EOF) {
				return content, nil
			} else if err != nil {
				return nil, err
			}
		}
	}
	return content, nil
}

// Growth meters a value whose size shows only as it is built. The zero Growth is ready to use.
type Growth struct{ checked int }

// To waits until there is room for as much again as the value takes now, which covers copying it.
func (g *Growth) To(bytes int, what string) error {
	if bytes <= g.checked+g.checked/4+unmetered {
		return nil
	}
	g.checked = bytes
	release, err := Reserve(bytes, what)
	if err == nil {
		release()
	}
	return err
}
