package policy

import (
	"context"
	"strconv"
	"time"

	"icebroker/internal/fault"
	"icebroker/internal/store"
)

// signedOutScope holds a record for each console session that has ended before its token has. Its value is the
// token's expiry, in Unix seconds.
const signedOutScope = "/signed-out"

var errSignedOut = fault.Unauthenticated.New("The session was signed out")

func signedOutKey(token *claims) store.Key { return store.Key{Scope: signedOutScope, Name: token.ID} }

// SignOut ends a console session on every replica. The token must come from a sealed cookie, which vouches for it.
func (a *Authority) SignOut(ctx context.Context, bearer string) error {
	token, _ := unverifiedClaims(bearer)
	if token.ExpiresAt == nil {
		return errInvalidToken
	}
	expiry := strconv.AppendInt(nil, token.ExpiresAt.Unix(), 10)
	_, err := a.options.Store.Apply(ctx, store.Batch{Writes: []store.Write{{Key: signedOutKey(token), Expect: store.Any, Value: expiry}}})
	return err
}

// CheckSignedIn refuses the token of a console session that was signed out. Such a token never leaves its sealed
// cookie, so the APIs are spared this look at the store.
func (a *Authority) CheckSignedIn(ctx context.Context, bearer string) error {
	token, _ := unverifiedClaims(bearer)
	record, err := a.options.Store.Get(ctx, signedOutKey(token))
	if err == nil && record.Version != store.Absent {
		return errSignedOut
	}
	return err
}

// ForgetSignOuts removes the records of tokens that have expired, an hour late for clocks that differ.
func (a *Authority) ForgetSignOuts(ctx context.Context, now time.Time) error {
	return store.DeleteWhere(ctx, a.options.Store, store.Range{Scope: signedOutScope}, func(record store.Record) bool {
		expiry, _ := strconv.ParseInt(string(record.Value), 10, 64)
		return now.Sub(time.Unix(expiry, 0)) > time.Hour
	})
}
