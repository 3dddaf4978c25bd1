// Package inspect tells people about catalogs, and changes none.
//
// A Session offers, to the caller of a broker.Session: a check of a catalog's settings (CheckReport), an overview of all
// catalogs (CatalogStatus), browsing and search, and what package engines needs to print an engine's settings. A
// TrafficLog keeps the recent request rates that the overview shows.
//
// It may import broker, broker/admin and the layers beneath them, but not the APIs.
package inspect

import (
	"icebroker/broker"
	"icebroker/broker/admin"
)

// Session offers the inspections to one caller.
type Session struct{ *broker.Session }

// As returns the inspections of a session.
func As(session *broker.Session) Session { return Session{session} }

func (s Session) admin() admin.Session { return admin.As(s.Session) }
