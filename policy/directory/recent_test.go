package directory

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/store"
)

type listCounter struct {
	store.Store
	lists int
}

func (s *listCounter) List(ctx context.Context, selection store.Range) ([]store.Record, error) {
	s.lists++
	return s.Store.List(ctx, selection)
}

func TestAReplicaCatchesUpWithoutReadingTheRealm(t *testing.T) {
	writer := newFixture(t)
	counted := &listCounter{Store: writer.records}
	reader := replica(t, counted)
	reader.directory()
	for i := range maxRecentChanges {
		writer.edit(func(d *model.Directory) { addRole(d, fmt.Sprint("role", i)) })
	}
	require.Equal(t, writer.directory(), reader.directory())
	require.Equal(t, 1, counted.lists)
}

func TestReplicasAgreeHoweverFarBehindTheyFall(t *testing.T) {
	first, random := newFixture(t), rand.New(rand.NewPCG(1, 0))
	replicas := []fixture{first, replica(t, first.records), replica(t, first.records)}
	for step := range 400 {
		name, on := fmt.Sprint("n", random.IntN(4)), replicas[[]int{0, 0, 0, 0, 0, 0, 1}[random.IntN(7)]]
		grant := model.NewGrant(model.CatalogAdminRole, "TABLE_READ_DATA", model.Securable{Kind: model.KindNamespace, Catalog: "lake", Namespace: model.Namespace{name}})
		edits := []func(*model.Directory){
			func(d *model.Directory) { d.Principals[name] = &model.Principal{SecretHash: fmt.Sprint(step)} },
			func(d *model.Directory) { delete(d.Principals, name) },
			func(d *model.Directory) { d.Grants[grant] = "" },
			func(d *model.Directory) { delete(d.Grants, grant) },
			func(d *model.Directory) {
				d.Settings = &model.RealmSettings{OIDC: map[string]model.OIDCProvider{name: {}}}
			},
			func(d *model.Directory) { d.Settings = nil },
			func(d *model.Directory) {
				d.PrincipalRoles[name] = &model.PrincipalRole{Entity: model.Entity{Properties: map[string]string{name: strings.Repeat("x", random.IntN(maxRecentBytes*5/4))}}}
			},
		}
		on.edit(edits[random.IntN(len(edits))])
		if random.IntN(50) == 0 {
			require.NoError(t, on.Reseal(t.Context()))
		}
		if random.IntN(4) == 0 {
			lagging := replicas[random.IntN(len(replicas))]
			known, _ := lagging.realms.Load(model.DefaultRealm)
			if known != nil {
				before := known.(*realm).latest.Load().Directory
				defer func(text string) { require.Equal(t, text, describe(before), "a snapshot changed") }(describe(before))
			}
			require.Equal(t, describe(replica(t, first.records).directory()), describe(lagging.directory()), "step %d", step)
		}
	}
}

func describe(d *model.Directory) string {
	lines := map[string]string{}
	for _, changed := range diffDirectories(&model.Directory{}, d) {
		lines[changed.name()] = string(changed.Value)
	}
	return string(settings.Encode(lines))
}

func TestAFormerSecretLeavesTheHead(t *testing.T) {
	f := newFixture(t)
	for _, hash := range []string{"former-hash", "present-hash"} {
		f.edit(func(d *model.Directory) { d.Principals["ann"] = &model.Principal{SecretHash: hash} })
	}
	stored, err := f.read(t.Context(), model.DefaultRealm)
	require.NoError(t, err)
	require.Contains(t, string(settings.Encode(stored.Head)), "present-hash")
	require.NotContains(t, string(settings.Encode(stored.Head)), "former-hash")
}
