package policy

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/policy/throttle"
)

func withRoles(t *testing.T) fixture {
	f := newFixture(t)
	f.edit(func(d *model.Directory) {
		for _, role := range []string{"analysts", "engineers", "finance"} {
			addRole(d, role)
		}
		addPrincipal(d, "ann", "analysts", "engineers")
	})
	return f
}

func renewal(token, scope string) TokenRequest {
	return TokenRequest{GrantType: grantTokenExchange, SubjectToken: token, Bearer: token, Scope: scope}
}

// forged signs a token's claims again, after a change, with any key.
func forged(t *testing.T, token string, method jwt.SigningMethod, key any, change func(*claims)) string {
	content, _ := unverifiedClaims(token)
	change(content)
	text, err := jwt.NewWithClaims(method, content).SignedString(key)
	require.NoError(t, err)
	return text
}

func (f fixture) expired(t *testing.T, token string) string {
	return forged(t, token, jwt.SigningMethodHS256, f.tokenKeys(model.DefaultRealm)[0], func(c *claims) {
		c.ExpiresAt = jwt.NewNumericDate(time.Now().Add(-time.Minute))
	})
}

func TestScopes(t *testing.T) {
	f := withRoles(t)
	for _, scope := range []string{"", "catalog", "sign", "PRINCIPAL_ROLE:ALL", "PRINCIPAL_ROLE:engineers PRINCIPAL_ROLE:analysts"} {
		assert.Equal(t, []string{"analysts", "engineers"}, f.caller(f.token("ann", scope)).Roles(), scope)
	}
	for _, scope := range []string{"PRINCIPAL_ROLE:finance", "PRINCIPAL_ROLE:", "everything"} {
		f.refuses(credentials("ann", scope), "invalid_scope")
	}
	limitToRoles := f.token("ann", "PRINCIPAL_ROLE:analysts")
	assert.False(t, f.caller(limitToRoles).Is("ann"), "or it could rotate the secret and get the other roles")
	assert.Equal(t, []string{"analysts"}, f.caller(f.issue(renewal(limitToRoles, "PRINCIPAL_ROLE:ALL"))).Roles())
	f.refuses(renewal(limitToRoles, "PRINCIPAL_ROLE:engineers"), "invalid_scope")

	f.edit(func(d *model.Directory) { delete(d.PrincipalRoles, "analysts") })
	assert.Empty(t, f.caller(limitToRoles).Roles())
}

func TestSecretsArriveInTheFormOrByBasic(t *testing.T) {
	f := newFixture(t)
	const id, secret = "a b@c", "p+%41:ss wörd"
	f.edit(func(d *model.Directory) { d.Principals[id] = &model.Principal{SecretHash: HashSecret(secret)} })
	f.issue(TokenRequest{GrantType: grantClientCredentials, ClientID: id, ClientSecret: secret})
	f.issue(TokenRequest{GrantType: grantClientCredentials, BasicUser: id, BasicPassword: secret})
	f.issue(TokenRequest{GrantType: grantClientCredentials, BasicUser: url.QueryEscape(id), BasicPassword: url.QueryEscape(secret)})

	wrong := f.refuses(TokenRequest{GrantType: grantClientCredentials, ClientID: id, ClientSecret: secret + "\x00"}, "invalid_client")
	assert.Equal(t, wrong, f.refuses(credentials("nobody", ""), "invalid_client"))
	f.refuses(TokenRequest{GrantType: grantClientCredentials, ClientSecret: secret}, "invalid_client")
	f.refuses(TokenRequest{GrantType: "password", ClientID: id, ClientSecret: secret}, "unsupported_grant_type")
	assert.False(t, VerifySecret("", ""))
	assert.NotEqual(t, HashSecret(secret), HashSecret(secret))
}

func TestJavaRenewsBeforeAndAfterExpiry(t *testing.T) {
	f := withRoles(t)
	live := f.issue(renewal(f.token("ann", "PRINCIPAL_ROLE:analysts"), "catalog"))
	expired := f.expired(t, live)
	f.rejects(expired)
	f.refuses(renewal(expired, "catalog"), "invalid_client")
	late := TokenRequest{GrantType: grantTokenExchange, SubjectToken: expired, BasicUser: "ann", BasicPassword: secretOf("ann")}
	assert.Equal(t, []string{"analysts"}, f.caller(f.issue(late)).Roles())

	late.SubjectToken = f.expired(t, f.token("root", ""))
	f.refuses(late, "unauthorized_client")
}

func TestARememberedTokenStillExpires(t *testing.T) {
	f := withRoles(t)
	token := f.token("ann", "")
	f.caller(token).expires = time.Now()
	f.rejects(token)
}

func TestTokensEndWithTheSecretOrThePrincipal(t *testing.T) {
	f := withRoles(t)
	token := f.token("ann", "")
	f.caller(token)
	f.edit(func(d *model.Directory) { addPrincipal(d, "ann") })
	f.rejects(token)
	f.refuses(renewal(token, ""), "invalid_client")

	token, same := f.token("ann", ""), f.directory().Principals["ann"]
	f.edit(func(d *model.Directory) { delete(d.Principals, "ann") })
	f.rejects(token)
	f.edit(func(d *model.Directory) { d.Principals["ann"] = same })
	f.rejects(token)
}

func TestForgedAndForeignTokensAreRefused(t *testing.T) {
	f := withRoles(t)
	other := f
	other.realm = "tenant"
	other.edit(func(d *model.Directory) { addPrincipal(d, "root") })
	token, unchanged := f.token("root", ""), func(*claims) {}
	f.caller(token)
	other.rejects(token)
	other.refuses(renewal(token, ""), "invalid_client")
	f.rejects(other.token("root", ""))
	f.rejects(forged(t, token, jwt.SigningMethodHS256, f.tokenKeys("tenant")[0], unchanged))
	f.rejects(forged(t, token, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, unchanged))
	f.rejects("")
	f.rejects(token + "A")

	other.realm = "nowhere"
	other.rejects(token)
	other.refuses(credentials("root", ""), "invalid_client")
	realms, err := f.Realms(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"POLARIS", "tenant"}, realms)
}

func TestActingForEndUsers(t *testing.T) {
	f := withRoles(t)
	f.edit(func(d *model.Directory) {
		addPrincipal(d, "trino", "finance")
		d.Principals["trino"].ActsFor = []string{"analysts", "finance", "service_admin"}
		addPrincipal(d, "admin", "service_admin", "analysts")
		addPrincipal(d, "builder", "engineers")
		d.Memberships[model.Membership{Principal: "root", PrincipalRole: "analysts"}] = ""
	})
	actFor := func(user, bearer string) TokenRequest {
		subject, err := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims{"sub": user, "iss": "476"}).SignedString(jwt.UnsafeAllowNoneSignatureType)
		require.NoError(t, err)
		return TokenRequest{GrantType: grantTokenExchange, SubjectToken: subject, ActorToken: bearer, Bearer: bearer, Scope: "catalog"}
	}
	trino := f.token("trino", "")
	assert.Equal(t, "Forbidden", f.outcome(f.caller(trino), GetConfig, "catalog lake"))
	f.edit(func(d *model.Directory) {
		addRole(d, "analysts", "TABLE_READ_DATA catalog lake")
		d.Catalogs["all"] = &model.Catalog{CatalogSettings: model.CatalogSettings{Mounts: map[string]model.Mount{"m": {Catalog: "lake"}}}}
	})
	assert.Equal(t, "ok", f.outcome(f.caller(trino), GetConfig, "catalog lake"), "an engine starts as itself")
	assert.Equal(t, "ok", f.outcome(f.caller(trino), GetConfig, "catalog all"))
	assert.Equal(t, "Forbidden", f.outcome(f.caller(trino), ListNamespaces, "catalog lake"))

	token := f.issue(actFor("ann", trino))
	late := TokenRequest{GrantType: grantTokenExchange, SubjectToken: f.expired(t, token), BasicUser: "trino", BasicPassword: secretOf("trino")}
	for _, token := range []string{token, f.issue(renewal(token, "catalog")), f.issue(late)} {
		ann := f.caller(token)
		assert.Equal(t, []any{"ann", "trino", []string{"analysts"}, false}, []any{ann.Name(), ann.Actor(), ann.Roles(), ann.Is("ann")})
	}
	assert.Equal(t, []string{"analysts"}, f.caller(f.issue(actFor("admin", trino))).Roles())

	for _, user := range []string{"root", "builder", "stranger", ""} {
		f.refuses(actFor(user, trino), "invalid_grant")
	}
	f.refuses(actFor("ann", ""), "invalid_client")
	f.refuses(actFor("ann", f.token("root", "")), "unauthorized_client")
	f.refuses(actFor("admin", token), "unauthorized_client")
	f.refuses(actFor("ann", f.token("trino", "PRINCIPAL_ROLE:finance")), "unauthorized_client")

	f.edit(func(d *model.Directory) { addPrincipal(d, "trino") })
	f.rejects(token)
}

func FuzzOnlyIssuedTokensPass(f *testing.F) {
	authority := newFixture(f)
	f.Add("eyJhbGciOiJub25lIn0.eyJzdWIiOiJyb290IiwiaXNzIjoiaWNlYnJva2VyIn0.", "PRINCIPAL_ROLE:ALL")
	f.Add("eyJhbGciOiJIUzI1NiJ9.bnVsbA.", "catalog PRINCIPAL_ROLE:")
	f.Fuzz(func(t *testing.T, token, scope string) {
		on := authority
		on.t = t
		on.rejects(token)
		_, err := on.IssueToken(t.Context(), "", renewal(token, scope))
		require.ErrorAs(t, err, new(*OAuthError))
	})
}

func TestGuessingIsRefusedAndTheRealClientIsNot(t *testing.T) {
	f := withRoles(t)
	guess, right := credentials("ann", ""), credentials("ann", "")
	guess.ClientSecret, guess.RemoteAddr, right.RemoteAddr = "guess", "192.0.2.1:1000", "192.0.2.1:2000"
	for range throttle.FreeGuesses {
		assert.Equal(t, http.StatusUnauthorized, f.refuses(guess, "invalid_client").Status)
	}
	assert.Equal(t, http.StatusTooManyRequests, f.refuses(guess, "invalid_client").Status)
	f.issue(right)
}
