package bridge_test

import (
	"os"
	"testing"
)

func TestARebuiltTableWithTheSameFileNameIsNotServedFromTheCache(t *testing.T) {
	for name, dropsFirst := range map[string]bool{"dropped and registered": true, "registered over itself": false} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t)
			peer, file := r.peer(), r.catalog.Storage.Warehouse+"/v1.metadata.json"
			for round := range 3 {
				built := r.state(r.create(t2, true))
				r.NoError(os.WriteFile(localPath(file), built.Metadata, 0o600))
				if dropsFirst && round > 0 {
					r.NoError(r.Drop(r.ctx, table, t1, false))
				}
				r.state(r.register(t1, file))
				r.Equal(built.UUID, r.load(t1).UUID)
				r.Equal(built.UUID, peer.load(t1).UUID)

				reads := peer.files.reads.Load()
				peer.load(t1)
				r.Equal(reads, peer.files.reads.Load(), "a warm load reads no file")
			}
			r.Equal(r.load(t1).UUID, peer.commit(t1, setProperty("k", "v")).UUID)
		})
	}
}
