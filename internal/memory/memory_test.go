package memory

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"icebroker/internal/fault"
)

// smallServer has a heap with some live bytes and some garbage, of at most 384 MiB.
func smallServer(live, garbage int64) *gate {
	g := newGate(512<<20, 128<<20)
	g.heap, g.collect = func() int64 { return live + garbage }, func() { garbage = 0 }
	return g
}

func TestWhatNeverFitsIsRefusedForGood(t *testing.T) {
	g := smallServer(0, 0)
	_, err := g.reserve(100<<20+1, "Reading f")
	require.ErrorIs(t, err, fault.TooLarge)
	assert.ErrorContains(t, err, "Reading f takes more than the 100 MiB")
}

func TestTheLargestFileIsDecodedBesideAFullCacheAndGarbage(t *testing.T) {
	_, err := smallServer(128<<20+idleHeap+100<<20, 100<<20).reserve(100<<20, "Decoding f")
	require.NoError(t, err)
}

func TestLargeReservationsWaitAndLeaveRoomForSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := smallServer(180<<20, 0)
		release, err := g.reserve(100<<20, "Reading f")
		require.NoError(t, err)
		_, err = g.reserve(100<<20, "Reading g")
		require.ErrorIs(t, err, fault.Unavailable)
		_, err = g.reserve(10<<20, "Reading a small file")
		require.NoError(t, err)

		time.AfterFunc(patience/2, release)
		_, err = g.reserve(100<<20, "Reading g")
		require.NoError(t, err)
	})
}

func TestReadAllDoesNotTrustTheExpectedSize(t *testing.T) {
	text := strings.Repeat("0123456789", 1000)
	for _, expected := range []int{-1, 0, 7, len(text) - bytes.MinRead, len(text), 1 << 30} {
		for _, limit := range []int{100, len(text), len(text) + 1} {
			content, err := ReadAll(iotest.DataErrReader(strings.NewReader(text)), expected, limit, "Reading f")
			require.NoError(t, err)
			assert.Equal(t, text[:min(limit, len(text))], string(content))
		}
	}
	_, err := ReadAll(io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF)), 0, 1<<20, "Reading f")
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestWhatGrowsIsStoppedAtTheLargestSize(t *testing.T) {
	process.Store(&gate{ceiling: 8 << 20, largest: 1 << 20, heap: func() int64 { return 0 }})
	t.Cleanup(func() { process.Store(nil) })
	_, err := ReadAll(bytes.NewReader(make([]byte, 2<<20)), 0, 1<<30, "Reading f")
	require.ErrorIs(t, err, fault.TooLarge)

	var growth Growth
	require.NoError(t, growth.To(1<<20, "Decoding f"))
	assert.ErrorIs(t, growth.To(2<<20, "Decoding f"), fault.TooLarge)
}
