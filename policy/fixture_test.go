package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/seal"
	"icebroker/internal/settings"
	"icebroker/internal/store"
	"icebroker/internal/store/storetest"
	"icebroker/policy/directory"
)

const testKey = "0123456789abcdef-first"

// fixture is one replica, whose default realm has the native catalog lake and the Hive catalog legacy.
type fixture struct {
	*Authority
	t     testing.TB
	realm string
}

func newFixture(t testing.TB) fixture {
	f := replica(t, storetest.New(t), testKey)
	f.edit(func(d *model.Directory) {
		d.Principals["root"] = &model.Principal{SecretHash: HashSecret(secretOf("root"))}
		d.Catalogs["lake"] = &model.Catalog{}
		d.Catalogs["legacy"] = &model.Catalog{CatalogSettings: model.CatalogSettings{Connection: &settings.Connection{Type: "hive"}}}
	})
	return f
}

func replica(t testing.TB, db store.Store, key string, previous ...string) fixture {
	keys, err := seal.New(key, previous...)
	require.NoError(t, err)
	shared, err := cache.New(cache.Options{})
	require.NoError(t, err)
	return fixture{Authority: New(Options{Store: db, Cache: shared, Keys: keys}), t: t}
}

func secretOf(name string) string { return name + "'s secret" }

func (f fixture) edit(change func(d *model.Directory)) {
	f.t.Helper()
	require.NoError(f.t, f.Edit(f.t.Context(), f.realm, directory.Change{Actor: "test", Operation: "EDIT"}, func(d *model.Directory) error {
		change(d)
		return nil
	}))
}

func (f fixture) directory() *model.Directory {
	f.t.Helper()
	directory, err := f.Directory(f.t.Context(), f.realm)
	require.NoError(f.t, err)
	return directory
}

// object reads "table lake.db.t".
func object(text string) model.Securable {
	if text == "" {
		return model.Securable{}
	}
	kind, path, _ := strings.Cut(text, " ")
	levels := model.Namespace(strings.Split(path, "."))
	if len(levels) == 1 {
		return container(levels[0], nil)
	}
	return member(model.Kind(kind), levels[0], levels[1:].Parent(), levels[len(levels)-1])
}

// addRole makes a principal role, with catalog roles of the same name for grants like "TABLE_LIST table lake.db.t".
func addRole(d *model.Directory, role string, grants ...string) {
	d.PrincipalRoles[role] = &model.PrincipalRole{}
	for _, text := range grants {
		privilege, on, _ := strings.Cut(text, " ")
		grant := model.NewGrant(role, model.Privilege(privilege), object(on))
		d.CatalogRoles[grant.RoleName] = &model.CatalogRole{}
		d.Assignments[model.Assignment{PrincipalRole: role, RoleName: grant.RoleName}] = ""
		d.Grants[grant] = ""
	}
}

func addPrincipal(d *model.Directory, name string, roles ...string) {
	d.Principals[name] = &model.Principal{SecretHash: HashSecret(secretOf(name))}
	for _, role := range roles {
		d.Memberships[model.Membership{Principal: name, PrincipalRole: role}] = ""
	}
}

// user makes a principal with a role of its own, and signs it in.
func (f fixture) user(name string, grants ...string) *Caller {
	f.t.Helper()
	f.edit(func(d *model.Directory) {
		addRole(d, name, grants...)
		addPrincipal(d, name, name)
	})
	return f.caller(f.token(name, ""))
}

func credentials(name, scope string) TokenRequest {
	return TokenRequest{GrantType: grantClientCredentials, ClientID: name, ClientSecret: secretOf(name), Scope: scope}
}

func (f fixture) issue(request TokenRequest) string {
	f.t.Helper()
	token, err := f.IssueToken(f.t.Context(), f.realm, request)
	require.NoError(f.t, err)
	return token.AccessToken
}

func (f fixture) token(name, scope string) string {
	f.t.Helper()
	return f.issue(credentials(name, scope))
}

func (f fixture) caller(token string) *Caller {
	f.t.Helper()
	caller, err := f.Authenticate(f.t.Context(), f.realm, token)
	require.NoError(f.t, err)
	return caller
}

func (f fixture) rejects(token string) {
	f.t.Helper()
	_, err := f.Authenticate(f.t.Context(), f.realm, token)
	require.ErrorIs(f.t, err, fault.Unauthenticated)
}

func (f fixture) refuses(request TokenRequest, code string) OAuthError {
	f.t.Helper()
	_, err := f.IssueToken(f.t.Context(), f.realm, request)
	var refusal *OAuthError
	require.ErrorAs(f.t, err, &refusal)
	require.Equal(f.t, code, refusal.Code, refusal.Description)
	return *refusal
}

// outcome is "ok", or the type of the error that a caller gets.
func (f fixture) outcome(caller *Caller, op *Operation, on string) string {
	if _, err := caller.Authorize(f.t.Context(), op, object(on)); err != nil {
		return strings.TrimSuffix(fault.From(err).Kind.Type, "Exception")
	}
	return "ok"
}
