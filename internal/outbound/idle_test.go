package outbound

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestIdlePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		closes := make(chan string, 10)
		pool := NewIdlePool(2, func(conn string) { closes <- conn })
		closed := func() (conns []string) {
			for synctest.Wait(); len(closes) > 0; {
				conns = append(conns, <-closes)
			}
			return conns
		}

		pool.Put("too old", 0)
		pool.Put("first", time.Minute)
		pool.Put("second", time.Minute)
		pool.Put("too many", time.Minute)
		require.Equal(t, []string{"too old", "too many"}, closed())

		taken, _ := pool.Take()
		require.Equal(t, "second", taken)
		time.Sleep(time.Minute)
		require.Equal(t, []string{"first"}, closed(), "a connection in use does not expire")
		_, found := pool.Take()
		require.False(t, found)

		pool.Put("third", time.Minute)
		pool.Close()
		pool.Put(taken, time.Minute)
		require.Equal(t, []string{"third", "second"}, closed())
		time.Sleep(time.Minute)
		require.Empty(t, closed(), "nothing is closed twice")
	})
}
