package icebergapi

import (
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"icebroker/broker"
	"icebroker/broker/api"
)

// copyLimit is the size up to which copying metadata into one buffer costs less than a further write to the socket.
const copyLimit = 64 << 10

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// writeLoaded answers with a table or view, or passes on the error of the operation that returned it.
func writeLoaded(x *api.Exchange, loaded *broker.Loaded, err error) error {
	if err != nil {
		return err
	}
	setETag(x, loaded)
	return writePlain(x, loaded)
}

// writePlain puts an envelope around the metadata's bytes, which it never parses.
func writePlain(x *api.Exchange, loaded *broker.Loaded) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	body := append((*buffer)[:0], opening...)
	inline := len(loaded.Metadata) <= copyLimit
	if inline {
		body = append(body, loaded.Metadata...)
	}
	body, err := appendClosing(body, loaded)
	if *buffer = body; err != nil {
		return err
	}
	if inline {
		api.WriteParts(x, http.StatusOK, body)
	} else {
		api.WriteParts(x, http.StatusOK, body[:len(opening)], loaded.Metadata, body[len(opening):])
	}
	return nil
}

const opening = `{"metadata":`

// appendClosing appends all that follows the metadata.
func appendClosing(body []byte, loaded *broker.Loaded) (_ []byte, err error) {
	if loaded.MetadataLocation != "" || loaded.Withheld {
		if body, err = jsontext.AppendQuote(append(body, `,"metadata-location":`...), loaded.MetadataLocation); err != nil {
			return body, err
		}
	}
	if loaded.ReadRestrictions != nil {
		body = append(append(body, `,"read-restrictions":`...), loaded.ReadRestrictions...)
	}
	if loaded.Labels != nil {
		body = append(append(body, `,"labels":`...), loaded.Labels...)
	}
	if loaded.Grant != nil {
		body = append(append(body, ','), loaded.Grant.With(loaded.Restrictions).JSON...)
	} else if settings := loaded.Settings(); len(settings) > 0 {
		var config []byte
		config, err = api.Marshal(settings)
		body = append(append(body, `,"config":`...), config...)
	}
	return append(body, '}'), err
}

// setETag spells the header as Java looks it up, which http.Header.Set would not.
func setETag(x *api.Exchange, loaded *broker.Loaded) string {
	if loaded.Grant != nil {
		x.Header()["Cache-Control"] = private
	}
	tag := loaded.Tag()
	if tag != "" {
		tag = `"` + tag + `"`
		x.Header()["ETag"] = []string{tag}
	}
	return tag
}

func matches(ifNoneMatch, tag string) bool {
	for candidate := range strings.SplitSeq(ifNoneMatch, ",") {
		if tag != "" && strings.TrimPrefix(strings.TrimSpace(candidate), "W/") == tag {
			return true
		}
	}
	return false
}

// writeListing ends with a null token, because an empty one makes Java page for ever.
func writeListing(x *api.Exchange, member string, items any, next string) error {
	page := map[string]any{member: items, "next-page-token": nil}
	if next != "" {
		page["next-page-token"] = next
	}
	body, err := api.Marshal(page)
	if err != nil {
		return err
	}
	if wantsGzip(x.Request, len(body)) {
		writeGzip(x, deflate(body), nil)
	} else {
		api.WriteParts(x, http.StatusOK, body)
	}
	return nil
}
