//go:build integration

package replicatest

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"icebroker/broker/brokertest"
	"icebroker/internal/testenv"
)

// pair is two replicas that serve the catalog "lake", with a client of each.
type pair struct {
	replicas [2]*testenv.Broker
	clients  [2]*brokertest.Client
}

func startPair(t *testing.T, lake string) (p pair) {
	config := fmt.Sprintf("%s  secret-key: %s\n  store: %s\ncatalogs:\n  lake: %s\n", testenv.ServerSection, secretKey, testenv.StartPostgres(t).URL, lake)
	for i := range p.replicas {
		p.replicas[i] = testenv.StartBroker(t, config)
		p.clients[i] = signIn(t, p.replicas[i], "root")
	}
	p.clients[0].CreateNamespace("lake", "db")
	return p
}

// create returns the path of a new table.
func (p pair) create(t *testing.T, name string) string {
	p.clients[0].In(t).Post(tablesPath("db"), brokertest.Table(name)).Want(http.StatusOK)
	return tablesPath("db") + "/" + name
}

// SeaweedFS checks a commit's requirements and stores its result in two steps, so it can acknowledge two that race.
func TestIntegrationTwoReplicasLoseNoCommitToSeaweedFS(t *testing.T) {
	const writers = 8
	seaweed, each := testenv.StartSeaweedFS(t), setting(t, "ICEBROKER_REPLICA_COMMITS", 200)/writers
	p := startPair(t, fmt.Sprintf(`{connection: {type: rest, uri: %q, prefix: %s}}`, seaweed.URI, seaweed.Prefix))
	table := p.create(t, "t")

	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			client := p.clients[writer%len(p.clients)]
			for done := 0; done < each; {
				status, reply := send(client, http.MethodGet, table, "")
				if !assert.Equal(t, http.StatusOK, status, reply) {
					return
				}
				head, sequence := gjson.Get(reply, "metadata.refs.main.snapshot-id").Int(), gjson.Get(reply, "metadata.last-sequence-number").Int()
				status, reply = send(client, http.MethodPost, table, brokertest.Append("main", head, int64(writer*each+done+1), sequence+1))
				if status == http.StatusOK {
					done++
				} else if !assert.Equal(t, http.StatusConflict, status, reply) {
					return
				}
			}
		})
	}
	group.Wait()
	kept := p.clients[1].Get(table).Want(http.StatusOK).Get("metadata.snapshots.#").Int()
	require.EqualValues(t, writers*each, kept, "the table must hold every acknowledged commit")
}

func TestIntegrationTwoReplicasInFrontOfHive(t *testing.T) {
	proxy := testenv.StartProxy(t, testenv.SharedMetastore(t).Addr)
	p := startPair(t, fmt.Sprintf(`{connection: {type: hive, uri: "thrift://%s", lock-timeout: 500ms}, storage: {warehouse: "file://%s"}}`,
		proxy.Addr, testenv.TempDir(t)))
	// onNextAlter gives a fault to the call that moves a pointer, and closes the channel when that arrives.
	onNextAlter := func(fault testenv.Fault) <-chan struct{} {
		arrived, used := make(chan struct{}), false
		proxy.Inject(func(request []byte) testenv.Fault {
			if used || !bytes.Contains(request, []byte("alter_table")) {
				return testenv.Pass
			}
			used = true
			close(arrived)
			return fault
		})
		return arrived
	}

	t.Run("a broken table affects no other", func(t *testing.T) {
		client, broken, sound := p.clients[1].In(t), p.create(t, "broken"), p.create(t, "sound")
		file := p.clients[0].In(t).Get(broken).Want(http.StatusOK).Get("metadata-location").String()
		require.NoError(t, os.Remove(strings.TrimPrefix(file, "file:")))
		for range 3 {
			for range 10 {
				client.Get(broken).Want(http.StatusInternalServerError, "is missing")
			}
			client.Get(sound).Want(http.StatusOK)
		}
	})

	t.Run("a resend is not refused while the first alter is on its way", func(t *testing.T) {
		first, second, table := p.clients[0].In(t), p.clients[1].In(t), p.create(t, "delayed")
		commit := brokertest.Append("main", 0, 1, 1)
		proxy.SetDelay(6 * time.Second)
		onNextAlter(testenv.DelayRequest)
		first.Post(table, commit).Want(http.StatusInternalServerError, "CommitStateUnknownException")
		require.Eventually(t, func() bool {
			status, reply := send(second, http.MethodPost, table, commit)
			assert.Contains(t, []int{http.StatusOK, http.StatusInternalServerError}, status, reply)
			return status == http.StatusOK
		}, time.Minute, 100*time.Millisecond)
		require.Equal(t, []string{"1"}, second.Get(table).Strings("metadata.snapshots.#.snapshot-id"))
	})

	t.Run("nor after the replica that sent the alter has died", func(t *testing.T) {
		second, table, commit := p.clients[1].In(t), p.create(t, "orphaned"), brokertest.Append("main", 0, 1, 1)
		arrived := onNextAlter(testenv.Hang)
		go send(p.clients[0], http.MethodPost, table, commit)
		select {
		case <-arrived:
		case <-time.After(time.Minute):
			t.Fatal("the commit did not reach the metastore")
		}
		p.replicas[0].Kill()
		second.Post(table, commit).Want(http.StatusInternalServerError, "An earlier attempt at this commit may still be applied")
		second.Post(table, brokertest.Append("main", 0, 2, 1)).Want(http.StatusConflict, "the metastore's lock")
	})
}
