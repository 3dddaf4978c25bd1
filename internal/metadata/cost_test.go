package metadata

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func expiry(tb testing.TB, count int) *Commit {
	var all updates
	for id := range int64(count) {
		all = append(all, removeSnapshot(id+1))
	}
	return commitOf(tb, "", all...)
}

func TestACommitAllocatesAboutOneCopy(t *testing.T) {
	doc := bigTable(t, 10_000)
	size := uint64(len(doc.JSON()))
	for name, c := range map[string]*Commit{"append": commitOf(t, "", appendOn(doc, "main", -5)), "expiry": expiry(t, 5_000)} {
		assert.Less(t, allocated(func() {
			_, err := doc.Apply(c, storedAt, now)
			require.NoError(t, err)
		}), size*3/2, name)
	}
	assert.Less(t, allocated(func() { _, _ = Parse(doc.JSON()) }), size, "parsing copies nothing")
}

func TestADocumentDoesNotHoldItsPredecessors(t *testing.T) {
	before, doc := liveHeap(), bigTable(t, 2_000)
	for id := range int64(20) {
		var err error
		doc, err = try(doc, appendOn(doc, "main", -5-id), setProperty(fmt.Sprint(id), "x"))
		require.NoError(t, err)
	}
	assert.Less(t, liveHeap()-before, len(doc.JSON())*3/2)
	runtime.KeepAlive(doc)
}

func BenchmarkDocument(b *testing.B) {
	for _, snapshots := range []int{10, 1_000, 10_000} {
		doc := bigTable(b, snapshots)
		appendOne, expireHalf := commitOf(b, "", appendOn(doc, "main", -5)), expiry(b, snapshots/2)
		for _, work := range []struct {
			name string
			run  func() error
		}{
			{"Summarize", func() error { _, err := Summarize(doc.JSON()); return err }},
			{"Parse", func() error { _, err := Parse(doc.JSON()); return err }},
			{"Append", func() error { _, err := doc.Apply(appendOne, storedAt, now); return err }},
			{"ExpireHalf", func() error { _, err := doc.Apply(expireHalf, storedAt, now); return err }},
			{"RefsOnly", func() error { _, err := RefsOnly(doc.JSON()); return err }},
		} {
			b.Run(fmt.Sprintf("%s/%d", work.name, snapshots), func(b *testing.B) {
				b.SetBytes(int64(len(doc.JSON())))
				b.ReportAllocs()
				for b.Loop() {
					if err := work.run(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkParseCommit(b *testing.B) {
	body := []byte(commitBody(`{"type":"assert-ref-snapshot-id","ref":"main","snapshot-id":1}`, appendOn(newTable(b, 2, 1), "main", 2)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := ParseCommit(body); err != nil {
			b.Fatal(err)
		}
	}
}
