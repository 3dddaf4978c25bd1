package model

import (
	"time"

	"icebroker/internal/settings"
)

const defaultRetention = 7 * 24 * time.Hour

// Retention is how long a dropped table or view can be brought back.
func (c *CatalogSettings) Retention() time.Duration {
	if c.KeepDropped == nil {
		return defaultRetention
	}
	return time.Duration(*c.KeepDropped)
}

// Protection names objects as a grant does. With no member at all, it covers the whole catalog.
type Protection struct {
	Namespace Namespace `json:"namespace,omitempty"`
	Table     string    `json:"table,omitempty"`
	View      string    `json:"view,omitempty"`
}

// Protects reports whether an object, by its folded name, may not be dropped, purged or overwritten.
func (c *CatalogSettings) Protects(on Securable) bool {
	for _, p := range c.Protected {
		namespace, named := c.Fold(p.Namespace), map[Kind]string{KindTable: p.Table, KindView: p.View}
		if p.Table+p.View == "" && namespace.Contains(on.Namespace) ||
			on.Name != "" && on.Name == c.FoldName(named[on.Kind]) && namespace.Key() == on.Namespace.Key() {
			return true
		}
	}
	return false
}

func (p Protection) check() (problems settings.Problems) {
	switch err := p.Namespace.Check(); {
	case err != nil:
		problems.Add("namespace", "%v", err)
	case p.Table != "" && p.View != "":
		problems.Add("", "name a table or a view, not both")
	case p.Table+p.View != "" && len(p.Namespace) == 0:
		problems.Add("namespace", "name the namespace of %s", p.Table+p.View)
	}
	return problems
}
