package policy

import (
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
)

func TestEveryTokenFromAPreviousSecretEndsWithIt(t *testing.T) {
	f := newFixture(t)
	change := func(edit func(*model.Principal)) {
		f.edit(func(d *model.Directory) {
			d.Principals["trino"] = new(*d.Principals["trino"])
			edit(d.Principals["trino"])
		})
	}
	f.user("ann")
	f.user("trino")
	change(func(p *model.Principal) { p.ActsFor = []string{"ann"} })
	before := f.token("trino", "")
	change(func(p *model.Principal) { p.PreviousSecretHash, p.SecretHash = p.SecretHash, HashSecret("new") })

	ann, err := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.RegisteredClaims{Subject: "ann"}).SignedString(jwt.UnsafeAllowNoneSignatureType)
	require.NoError(t, err)
	exchange := func(subject, bearer, secret string) string {
		return f.issue(TokenRequest{GrantType: grantTokenExchange, SubjectToken: subject, Bearer: bearer, ClientID: "trino", ClientSecret: secret})
	}
	current := exchange(before, "", "new")
	previous := []string{
		before, f.token("trino", ""), exchange(before, "", ""), exchange(current, "", secretOf("trino")),
		exchange(ann, before, ""), exchange(ann, "", secretOf("trino")),
	}
	for _, token := range previous {
		require.False(t, f.caller(token).Is("trino"))
	}

	change(func(p *model.Principal) { p.PreviousSecretHash = "" })
	for _, token := range previous {
		f.rejects(token)
	}
	f.refuses(credentials("trino", ""), "invalid_client")
	require.True(t, f.caller(current).Is("trino"))
}
