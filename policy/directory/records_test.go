package directory

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

// everyKindOfRecord has names and values with each character that JSON encoders escape differently.
func everyKindOfRecord() *model.Directory {
	const odd = "a<b>&\"c\"\\/é\u2028\u2029😀"
	role := model.RoleName{Catalog: "lake", Role: odd}
	table := model.Securable{Kind: model.KindTable, Catalog: "lake", Namespace: model.Namespace{odd, "inner"}, Name: odd}
	policy := model.ObjectKey{Kind: model.KindPolicy, Catalog: "lake", Namespace: "db", Name: "p"}
	entity := model.Entity{ID: "id", Name: odd, Properties: map[string]string{"z": "\b\f\t\x00\x7f", "a": ""}, Version: 2, Revision: "r", CreatedMS: 1<<53 + 1}
	d := new(model.Directory).Clone()
	d.Settings = &model.RealmSettings{Owner: "file", OPA: &model.OPA{URL: "https://opa.test/?a&b", Token: "t", TLS: &settings.TLS{}}}
	d.Principals[odd] = &model.Principal{Entity: entity, ClientID: odd, ActsFor: []string{"r"}}
	d.PrincipalRoles[odd] = &model.PrincipalRole{Federated: true}
	d.Catalogs["lake"] = &model.Catalog{Entity: entity, CatalogSettings: model.CatalogSettings{
		Connection: &settings.Connection{Type: "hive", URI: "thrift://hms:9083", Timeout: 90e9, TLS: &settings.TLS{}},
		Storage:    &settings.Storage{Warehouse: "hdfs://nn/lake", HDFS: &settings.HDFS{}},
	}}
	d.CatalogRoles[role] = &model.CatalogRole{}
	d.Memberships[model.Membership{Principal: odd, PrincipalRole: odd}] = "file"
	d.Assignments[model.Assignment{PrincipalRole: odd, RoleName: role}] = ""
	d.Grants[model.NewGrant(odd, "TABLE_READ_DATA", table)] = ""
	d.Grants[model.AdminGrants("lake")[0]] = "file"
	d.Policies[policy] = &model.Policy{Type: "system.data-compaction", Content: `{"enable": true}`}
	d.Attachments[model.PolicySlot{Target: table.Key(), Type: "system.data-compaction"}] = &model.Attachment{Policy: policy}
	d.Moves["m"] = &model.Move{From: table, DeadlineMS: 1 << 60}
	d.Forwarding["lake"] = true
	d.Sources["(root secret)"] = &model.Source{}
	return d
}

// The file holds the name and content of each record in store format 1. A record under another name would outlive its
// own deletion, so a revoked grant would come back. Never write the file again from the code.
func TestRecordsKeepTheirStoredNamesAndContents(t *testing.T) {
	var written []string
	for _, changed := range diffDirectories(&model.Directory{}, everyKindOfRecord()) {
		written = append(written, changed.name()+" "+string(settings.Encode(changed.entry)))
	}
	slices.Sort(written)
	golden, err := os.ReadFile("testdata/format-1.txt")
	require.NoError(t, err)
	stored := strings.Split(strings.TrimSpace(string(golden)), "\n")
	assert.Equal(t, stored, written)

	loaded, kinds := new(model.Directory).Clone(), map[string]bool{}
	for _, line := range stored {
		var record entry
		_, content, _ := strings.Cut(line, " ")
		require.NoError(t, settings.Decode([]byte(content), &record))
		require.NoError(t, sections[record.Kind].load(loaded, record))
		kinds[record.Kind] = true
	}
	assert.Equal(t, everyKindOfRecord(), loaded)
	assert.Len(t, kinds, len(sections))
}
