//go:build integration

package hive

import (
	"fmt"
	"os"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends"
	"icebroker/backends/hivetable"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/testenv"
)

func (b *broker) surveyor() backends.Surveyor { return b.Surveyor(backends.OpenGate) }

// survey returns the namespace's sightings by name.
func (b *broker) survey() map[string]model.Sighting {
	b.t.Helper()
	found := map[string]model.Sighting{}
	for sighting, err := range b.surveyor().Survey(b.t.Context(), b.namespace) {
		b.NoError(err)
		found[sighting.Ident.Name] = sighting
	}
	return found
}

func partitionedByDay(table *hms.Table) {
	table.PartitionKeys = []*hms.FieldSchema{{Name: "day", Type: "string"}}
}

// addPartitions takes the directory of each day.
func (b *broker) addPartitions(id model.Ident, directories map[string]string) {
	b.t.Helper()
	table := b.stored(id)
	var partitions []*hms.Partition
	for day, directory := range directories {
		partition := hms.NewPartition()
		partition.DbName, partition.TableName, partition.Values, partition.Sd = table.DbName, table.TableName, []string{day}, new(*table.Sd)
		partition.Sd.Location, partition.Parameters = directory, map[string]string{}
		partitions = append(partitions, partition)
	}
	_, err := b.driver.stub().AddPartitions(b.t.Context(), partitions)
	b.NoError(err)
}

func TestIntegrationSurveyNamesEveryDirectory(t *testing.T) {
	onEachVersion(t, func(t *testing.T, _ int, server *testenv.Metastore) {
		b := open(t, settings.Connection{URI: server.URI})
		top := "file:" + strings.TrimPrefix(b.warehouse, "file://") // as a metastore spells it
		ice := b.create("ice")
		b.NoError(b.update(ice, setProperty("write.data.path", top+"/data")))
		b.createView("view")
		b.put("hiveview", func(table *hms.Table) { table.TableType, table.ViewOriginalText = hivetable.VirtualView, "select 1" })
		b.put("plain", func(*hms.Table) {})
		b.put("delta", func(table *hms.Table) {
			table.Parameters[hivetable.ProviderKey], table.Sd.SerdeInfo.Parameters = "delta", map[string]string{"path": "s3://b/delta"}
			table.Sd.Location += "-__PLACEHOLDER__"
		})
		days := b.put("days", partitionedByDay)
		partitions := map[string]string{"a/b": top + "/days2/x", "y": top + "/archive", "z": top + "/archive"}
		for day := range partitionBatch {
			partitions[fmt.Sprint("d", day)] = fmt.Sprintf("%s/days/day=d%d", top, day)
		}
		b.addPartitions(days, partitions)

		found, described := b.survey(), map[string][]string{}
		for name, sighting := range found {
			described[name] = append([]string{string(sighting.Kind)}, sighting.Directories...)
			alone, err := b.surveyor().Sight(t.Context(), b.id(name))
			b.NoError(err)
			b.Equal(sighting, alone)
			b.NotEmpty(sighting.Fingerprint)
		}
		b.Equal(map[string][]string{
			"ice":   {"table", b.stored(ice).Sd.Location, top + "/data"},
			"view":  {"view", b.stored(b.id("view")).Sd.Location},
			"plain": {"generic-table", top + "/plain"},
			"delta": {"generic-table", "s3://b/delta"},
			"days":  {"generic-table", top + "/days", top + "/archive", top + "/days2/x"},
		}, described)

		b.addPartitions(days, map[string]string{"late": top + "/late"})
		b.NotEqual(found["days"].Fingerprint, b.survey()["days"].Fingerprint)
	})
}

func TestIntegrationSurveyReadsFilesOnlyAfterAChange(t *testing.T) {
	b, ctx := open(t, settings.Connection{URI: testenv.SharedMetastore(t).URI}), t.Context()
	id := b.create("t")
	outdated := b.survey()["t"]
	b.NoError(b.update(id, setProperty("k", "v")))
	b.NoError(os.Remove(strings.TrimPrefix(strings.TrimPrefix(outdated.MetadataLocation, "file:"), "//")))
	object, known, err := b.surveyor().Examine(ctx, outdated, "")
	b.NoError(err)
	b.Equal(b.stored(id).Parameters[hivetable.LocationKey], object.MetadataLocation, "it follows the pointer past a deleted file")

	b.NoError(os.RemoveAll(strings.TrimPrefix(b.warehouse, "file://")))
	object, _, err = b.surveyor().Examine(ctx, b.survey()["t"], known)
	b.NoError(err, "an unchanged table needs no file")
	b.Nil(object)

	b.Equal("v", b.property(id, "k"), "the cache has the file")
	_, _, err = b.surveyor().Examine(ctx, b.survey()["t"], "")
	b.ErrorIs(err, fault.Internal, "the survey does not use the cache")
}

func TestIntegrationACommitRecordsNoLocationFromAnOverwrittenFile(t *testing.T) {
	connection := settings.Connection{URI: testenv.SharedMetastore(t).URI}
	b := open(t, connection)
	id := b.create("t")
	b.NoError(b.update(id, setProperty("write.data.path", b.warehouse+"/own")))
	before := b.survey()["t"]
	file := strings.TrimPrefix(before.MetadataLocation, "file:")
	content, err := os.ReadFile(file)
	b.NoError(err)
	forged := strings.NewReplacer(b.warehouse+"/own", b.warehouse+"/payroll", ".db/t-", ".db/other-").Replace(string(content))
	b.NoError(os.WriteFile(file, []byte(forged), 0o600))

	cold := b.another(connection)
	b.NoError(cold.update(id, setProperty("k", "v")))
	b.Equal(b.warehouse+"/payroll", cold.property(id, "write.data.path"))
	b.Equal(before.Directories, b.survey()["t"].Directories)

	b.NoError(cold.update(id, `{"action":"set-location","location":"`+b.warehouse+`/moved"},{"action":"remove-properties","removals":["write.data.path"]}`))
	b.Equal([]string{"file:" + strings.TrimPrefix(b.warehouse, "file://") + "/moved"}, b.survey()["t"].Directories)
}
