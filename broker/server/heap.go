package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// maxGarbage is how far the heap may grow between collections. Go's default is to let it double, which would
	// double the cache; but cached files hold no pointers, so collecting more often costs little.
	maxGarbage = 24 << 20
	// minGrowth, in percent, keeps a very large heap from being collected all the time.
	minGrowth = 10
)

// boundGarbage keeps resident memory near server.cache-size. With the default 256 MiB cache full and 32 clients loading
// tables, the peak was 328 MB with it and 633 MB without, for 10% more processor time per load.
//
// It applies to the whole process, unless the operator has set GOGC. A fixed memory limit would instead make the
// collector spin whenever the work in flight exceeded it.
var boundGarbage = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		adjustGrowth(100)
	}
})

// adjustGrowth sets the collector's target for the heap as it is now, and arranges to run again after the next
// collection.
func adjustGrowth(current int) {
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(sizes)
	percent := growth(sizes[0].Value.Uint64(), sizes[1].Value.Uint64())
	if percent != current {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), adjustGrowth, percent)
}

// growth allows at least as much garbage as a collection has to scan, so that its cost for each byte stays bounded.
func growth(live, scanned uint64) int {
	return int(min(max(100*max(maxGarbage, scanned)/max(live, 1), minGrowth), 100))
}
