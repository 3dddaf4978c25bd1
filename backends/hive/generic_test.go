package hive

import (
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/stretchr/testify/assert"
)

func TestAGenericTableShowsNoSecrets(t *testing.T) {
	table := &hms.Table{Parameters: map[string]string{"comment": "orders", "hive.sql.table": "ORDERS"}}
	for _, key := range []string{
		"hive.sql.dbcp.password", "hive.sql.jdbc.url", "fs.s3a.access.key", "fs.s3a.secret.key", "kafka.consumer.sasl.jaas.config", "API_TOKEN",
	} {
		table.Parameters[key] = "hidden"
	}
	assert.Equal(t, map[string]string{"comment": "orders", "hive.sql.table": "ORDERS"}, describe(table).Generic().Properties)
}
