package settings

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parseStorage(t *testing.T, members string) *Storage {
	var storage Storage
	require.NoError(t, json.Unmarshal([]byte("{"+members+"}"), &storage), members)
	return &storage
}

const azureWarehouse = `"warehouse":"abfss://c@a.dfs.core.windows.net/w"`

func TestStorageCheckNamesEveryMistake(t *testing.T) {
	for members, want := range map[string]string{
		`"vending":{"provider":"relay"}`:                                                    "",
		`"warehouse":"s3://b/w","allowed-locations":["hdfs://nn:8020/w","/srv"]`:            "",
		`"warehouse":"s3://b","endpoint":"http://m:9000","vending":{"provider":"sts"}`:      "",
		azureWarehouse + `,"tenant-id":"t","vending":{"provider":"azure","lifetime":"15m"}`: "",

		``: "[warehouse]",
		`"warehouse":"bucket/w","access-key-id":"k"`:                                   "[warehouse]",
		`"warehouse":"s3://minio:9000/b","endpoint":"minio:9000"`:                      "[warehouse][endpoint]",
		`"warehouse":"s3://b","internal-endpoint":"https://user:password@host"`:        "[internal-endpoint]",
		`"warehouse":"s3://b","allowed-locations":["s3a://c","gs://d"]`:                "[allowed-locations.1]",
		`"warehouse":"s3://b","access-key-id":"k","region":"a.example/"`:               "[secret-access-key][region]",
		`"warehouse":"s3://b","kms-key":"alias/k","allowed-kms-keys":["*"]`:            "[kms-key][allowed-kms-keys.0]",
		`"warehouse":"s3://b","vending":{"provider":"sts","lifetime":"1m"}`:            "[vending.lifetime][vending.role-arn]",
		`"warehouse":"s3://b","vending":{"provider":"STS"}`:                            "[vending.provider]",
		`"warehouse":"s3://b","vending":{"provider":"r2"}`:                             "[access-key-id][vending.account-id]",
		`"warehouse":"/srv","vending":{"provider":"gcs"}`:                              "[vending.provider]",
		`"warehouse":"gs://b","access-key-id":"k","service-account-key":"/etc/k.json"`: "[access-key-id][service-account-key]",
		`"warehouse":"gs://b","anonymous":true,"service-account":"lake"`:               "[service-account][anonymous]",
		`"warehouse":"oss://b","region":"oss-cn-hangzhou"`:                             "[access-key-id][region]",
		`"warehouse":"s3://arn:aws:s3:us-west-2:111122223333:accesspoint/lake"`:        "[warehouse]",
		`"warehouse":"abfss://account/w"`:                                              "[warehouse]",
		azureWarehouse + `,"client-id":"c","account-key":"!"`:                          "[account-key][account-key][]",
	} {
		var got strings.Builder
		for _, problem := range parseStorage(t, members).Check() {
			got.WriteString("[" + strings.Join(problem.Path, ".") + "]")
			assert.NotContains(t, problem.Message, "user:password")
		}
		assert.Equal(t, want, got.String(), members)
	}
}

func TestStorageUsesServerIdentity(t *testing.T) {
	for members, want := range map[string]bool{
		`"warehouse":"s3://b"`: true, `"warehouse":"gs://b","service-account":"a@b"`: true, azureWarehouse + `,"tenant-id":"t"`: true,
		`"warehouse":"s3://b","access-key-id":"k","allowed-locations":["/srv"]`: true,
		`"warehouse":"hdfs://nn","hdfs":{"conf-dir":"/etc/hadoop"}`:             true,

		`"warehouse":"s3://b","access-key-id":"k"`: false, `"warehouse":"gs://b","service-account-key":"{}"`: false,
		azureWarehouse + `,"account-key":"aa=="`: false, `"vending":{"provider":"relay"}`: false,
	} {
		assert.Equal(t, want, parseStorage(t, members).UsesServerIdentity(), members)
	}
}
