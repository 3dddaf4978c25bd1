package registry

import (
	"icebroker/backends/plain"
	"icebroker/internal/storage"
)

// addPlainTables stands outside the guard, which still has each call to the upstream.
func (r *Registry) addPlainTables(c *Catalog) {
	if c.plainSource == nil {
		return
	}
	c.Plain = plain.New(plain.Options{
		Catalog: c.definition, Backend: c.Backend, Generic: c.Generic, Source: c.plainSource, Gate: c.guard.Gate("plain-table"),
		Files: c.Files.(storage.Datasets), Store: r.store, Cache: r.cache,
	})
	if c.definition.PlainTables != nil {
		c.Backend, c.Generic = c.Plain, c.Plain
	}
}
