package policy

import (
	"cmp"

	"github.com/golang-jwt/jwt/v5"

	"icebroker/internal/model"
)

// exchangeByToken serves a token exchange that comes without a client secret. Either a client renews its token, which
// is then its own proof, or an engine presents its own token to get one for an end user.
func (a *Authority) exchangeByToken(state *snapshot, request TokenRequest) (*claims, error) {
	proof := request.SubjectToken
	_, unsigned := unverifiedClaims(proof)
	if unsigned {
		proof = cmp.Or(request.ActorToken, request.Bearer)
	}
	token, err := a.parse(state, proof)
	var caller *Caller
	if err == nil {
		caller, err = a.callerOf(state, token)
	}
	switch {
	case err != nil:
		return nil, invalidClient(err.Error())
	case token.Provider != "":
		return nil, badGrant("invalid_grant", "An outside identity renews its token with its own provider")
	case !unsigned:
		return token, nil
	case !caller.self:
		return nil, badGrant("unauthorized_client", "A token that is limited to some roles cannot act for a user")
	}
	return exchangeFor(state, state.principalWithCredential(token.Subject, token.Credential), request.SubjectToken)
}

// exchangeFor serves a client that has proved who it is. The subject token only names whom the new token is for, so it
// may be expired or unsigned: the client could get the same token by naming that user.
func exchangeFor(state *snapshot, client *model.Principal, subjectToken string) (*claims, error) {
	subject, unsigned := unverifiedClaims(subjectToken)
	if !unsigned && (subject.Issuer != tokenIssuer || subject.Provider != "") {
		return nil, badGrant("invalid_grant", "subject_token must be a token of this broker, or an unsigned JWT that names a user")
	}
	if !unsigned && subject.Actor == nil && subject.Subject == client.Name {
		token := ownClaims(client)
		token.Roles = subject.Roles
		return token, nil
	}
	user := state.directory.Principals[subject.Subject]
	switch {
	case len(client.ActsFor) == 0 || client.MustRotate:
		return nil, badGrant("unauthorized_client", "Principal %s may not act for other users: it has no acts-for", client.Name)
	case user == nil || user.Name == model.RootPrincipal || len(actedRoles(client, state.index().roles[user.Name])) == 0:
		return nil, badGrant("invalid_grant", "User %.100q is not a principal in one of the roles that %s acts for", subject.Subject, client.Name)
	}
	token := ownClaims(user)
	token.Actor = &actor{client.Name, credentialOf(client)}
	if !unsigned {
		token.Roles = subject.Roles
	}
	return token, nil
}

// unverifiedClaims reads a token's claims without trusting them. They are empty if it is no JWT.
func unverifiedClaims(text string) (unverified *claims, unsigned bool) {
	unverified = &claims{}
	token, _, err := jwt.NewParser().ParseUnverified(text, unverified)
	if err != nil {
		return &claims{}, false
	}
	return unverified, token.Method == jwt.SigningMethodNone
}
