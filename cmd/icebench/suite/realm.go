package suite

import (
	"fmt"
	"strings"
	"time"

	"icebroker/cmd/icebench/measure"
	"icebroker/internal/testenv"
)

// largeRealm applies a file of many grants to two replicas on PostgreSQL, and times one more grant on both.
func (b *bench) largeRealm() {
	server, grants := testenv.StartPostgres(b), b.scaled(100_000)
	var changes []measure.Contender
	for _, size := range []int{grants, 10} {
		store := fmt.Sprintf("  store: %s\n  secret-key: %s\n", server.NewDatabase(b), testenv.RootSecret)
		first, second := b.startBroker(store), b.startBroker(store)
		took := b.applyGrants(first, size)
		if size == grants {
			b.gauge("`icebroker apply` of "+count(size)+" grants, on PostgreSQL", took.Seconds(), "s", measure.AtMost(10))
		}
		changing, other := first.api("/api").named(count(size)+" grants"), second.catalog("lake")
		changes = append(changes, changing.contender(func(client *measure.Client) error {
			method := []string{"PUT", "POST"}[client.Turn%2] // grants and revokes in turn
			_, err := timedAnswer(client, "Change a grant", changing.request(method+catalogRoles+"/r0/grants", grant), "")
			if err == nil {
				_, err = timedAnswer(client, "The next request to another replica", other.request("GET /namespaces", ""), "namespaces")
			}
			return err
		}))
	}
	results := b.race(1, changes...)
	b.must(results[1].Failure)
	for _, work := range []string{"Change a grant", "The next request to another replica"} {
		b.report(measure.Costlier(work+", among "+count(grants)+" grants", results[0].Step(work), results[1].Step(work), measure.AtMost(2)))
	}
}

// applyGrants gives each role two privileges on each of 50 tables.
func (b *bench) applyGrants(server *broker, grants int) time.Duration {
	var file strings.Builder
	file.WriteString("owner: team\n" + lakeOn(b.minio().S3, "none") + "    roles:\n")
	for i := range grants / 2 {
		if i%50 == 0 {
			fmt.Fprintf(&file, "      r%d:\n        grants:\n", i/50)
		}
		fmt.Fprintf(&file, "          - {namespace: [db], table: t%d, privileges: [TABLE_READ_DATA, TABLE_DROP]}\n", i)
	}
	dir := testenv.TempDir(b)
	apply := testenv.Command{
		Name: "apply", Args: []string{b.Broker, "apply", "-f", testenv.WriteFile(b, dir, "team.yaml", file.String())}, Dir: dir,
		Env: []string{"ICEBROKER_URL=" + server.url, "ICEBROKER_CLIENT_SECRET=" + testenv.RootSecret},
	}
	start := time.Now()
	apply.Run(b)
	return time.Since(start)
}
