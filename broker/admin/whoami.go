package admin

import (
	"context"
	"time"

	"icebroker/broker/history"
)

// Identity is who a token stands for.
type Identity struct {
	Principal string `json:"principal"`
	Realm     string `json:"realm"`
	// Actor is the principal that acts for this one, if one does.
	Actor              string    `json:"actor,omitempty"`
	Roles              []string  `json:"roles"`
	Expires            time.Time `json:"expires"`
	UsesPreviousSecret bool      `json:"uses-previous-secret,omitempty"`
}

// WhoAmI needs no privilege.
func (s Session) WhoAmI(ctx context.Context) (Identity, error) {
	caller := s.Caller()
	identity := Identity{caller.Name(), caller.Realm(), caller.Actor(), caller.Roles(), caller.Expires().UTC(), caller.UsesPreviousSecret()}
	return identity, s.Audit(ctx, "WHO_AM_I", "", func(*history.Entry) error { return nil })
}
