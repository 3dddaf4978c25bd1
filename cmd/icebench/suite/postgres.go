package suite

import (
	"fmt"

	"icebroker/internal/testenv"
)

// postgres repeats the loads, commits and calls with the broker and the reference server on one PostgreSQL and one MinIO.
func (b *bench) postgres() {
	s3, server := b.minio().S3, testenv.StartPostgres(b)
	broker := b.startBroker(fmt.Sprintf("  store: %s\n  secret-key: %s\n", server.NewDatabase(b), testenv.RootSecret) + lakeOn(s3, "none"))
	database := testenv.JDBCDatabase{Scheme: "postgresql", Addr: server.Addr, Name: "postgres", User: "postgres"}
	reference := b.connect(access{name: "reference", uri: testenv.StartRESTCatalogIn(b, database, s3, "reference").URI})
	reference.warmUp = jvmWarmUp

	b.givenField, b.suffix = []catalog{broker.catalog("lake"), reference}, ", on PostgreSQL"
	defer func() { b.givenField, b.suffix = nil, "" }()
	b.loads()
	b.commits()
	b.calls()
}
