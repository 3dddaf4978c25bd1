package metadata

import (
	"bytes"
	"slices"
)

// scansBeforeIndex is how many lookups are cheaper as scans than building a map. An ordinary commit stays below it.
const scansBeforeIndex = 32

// rawEntry is a piece of raw JSON with its name or id. A nil raw marks an entry as removed.
type rawEntry[K comparable] struct {
	key K
	raw []byte
}

// rawCollection is an ordered collection of raw JSON. A mutable one belongs to one goroutine, and builds an index once
// it is searched often. A frozen one never changes, so goroutines may share it.
type rawCollection[K comparable] struct {
	entries []rawEntry[K]
	mutable bool
	scans   int
	index   map[K]int
}

// rawList is a JSON array of objects, each with an id.
type rawList = rawCollection[int64]

// mutableCopy returns a copy that may be changed.
func (c *rawCollection[K]) mutableCopy() *rawCollection[K] {
	const room = 2
	return &rawCollection[K]{mutable: true, entries: append(make([]rawEntry[K], 0, len(c.entries)+room), c.entries...)}
}

// freeze drops the removed entries and the index, and makes the collection safe to share.
func (c *rawCollection[K]) freeze() { *c = rawCollection[K]{entries: c.liveEntries()} }

func (c *rawCollection[K]) find(key K) (int, bool) {
	if c.mutable && c.index == nil {
		if c.scans++; c.scans > scansBeforeIndex {
			c.buildIndex()
		}
	}
	if c.index != nil {
		at, found := c.index[key]
		return at, found
	}
	for at := len(c.entries) - 1; at >= 0; at-- {
		if c.entries[at].key == key && c.entries[at].raw != nil {
			return at, true
		}
	}
	return 0, false
}

func (c *rawCollection[K]) buildIndex() {
	c.index = make(map[K]int, len(c.entries))
	for at, e := range c.entries {
		if e.raw != nil {
			c.index[e.key] = at
		}
	}
}

// get returns the value under key, or nil if there is none or it is null.
func (c *rawCollection[K]) get(key K) []byte {
	if at, found := c.find(key); found && !startsWith(c.entries[at].raw, 'n') {
		return c.entries[at].raw
	}
	return nil
}

func (c *rawCollection[K]) has(key K) bool { return c.get(key) != nil }

func (c *rawCollection[K]) add(key K, raw []byte) {
	if c.index != nil {
		c.index[key] = len(c.entries)
	}
	c.entries = append(c.entries, rawEntry[K]{key, raw})
}

func (c *rawCollection[K]) put(key K, raw []byte) {
	if at, found := c.find(key); found {
		c.entries[at].raw = raw
	} else {
		c.add(key, raw)
	}
}

// remove reports whether key was there. It only marks the entry, so that many removals take linear time.
func (c *rawCollection[K]) remove(key K) bool {
	at, found := c.find(key)
	if found {
		c.entries[at].raw = nil
		delete(c.index, key)
	}
	return found
}

func (c *rawCollection[K]) removeIf(unwanted func(rawEntry[K]) bool) {
	c.replace(slices.DeleteFunc(c.entries, func(e rawEntry[K]) bool { return e.raw == nil || unwanted(e) }))
}

func (c *rawCollection[K]) replace(entries []rawEntry[K]) { c.entries, c.index = entries, nil }

// liveEntries returns the entries that are not removed.
func (c *rawCollection[K]) liveEntries() []rawEntry[K] {
	if c.mutable && slices.ContainsFunc(c.entries, func(e rawEntry[K]) bool { return e.raw == nil }) {
		c.removeIf(func(rawEntry[K]) bool { return false })
	}
	return c.entries
}

func (c *rawCollection[K]) equal(other *rawCollection[K]) bool {
	return slices.EqualFunc(c.liveEntries(), other.liveEntries(), func(a, b rawEntry[K]) bool {
		return a.key == b.key && bytes.Equal(a.raw, b.raw)
	})
}

// rawObject is a JSON object, split one level deep.
type rawObject struct{ rawCollection[string] }

func (o *rawObject) int(name string) int64   { return intOf(o.get(name)) }
func (o *rawObject) text(name string) string { return textOf(o.get(name)) }

func (o *rawObject) encode() []byte {
	size := len("{}")
	for _, member := range o.liveEntries() {
		size += len(member.key) + len(member.raw) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for i, member := range o.entries {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(appendQuoted(out, member.key), ':'), member.raw...)
	}
	return append(out, '}')
}
