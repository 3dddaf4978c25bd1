package server

import (
	"cmp"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"icebroker/cache"
	"icebroker/conf"
	"icebroker/internal/memory"
)

const (
	// maxGarbage is how far the heap may grow between collections. Go's default is to let it double, which would
	// double the cache; but cached files hold no pointers, so collecting more often costs little.
	maxGarbage = 24 << 20
	// minGrowth, in percent, keeps a very large heap from being collected all the time.
	minGrowth = 10
)

// availableMemory is the container's limit, or else the machine's memory.
var availableMemory = sync.OnceValue(func() int64 {
	const ifUnknown = 4 << 30
	bytes, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	return cmp.Or(int64(bytes), ifUnknown)
})

func memoryOf(settings *conf.Server) int64 { return cmp.Or(int64(settings.Memory), availableMemory()) }

func cacheSize(settings *conf.Server) int64 {
	return cmp.Or(int64(settings.CacheSize), min(cache.DefaultBytes, memoryOf(settings)/4))
}

// boundMemory keeps the whole process's reads of files within the server's memory. Near that, the runtime also collects
// sooner and returns free pages at once, unless the operator has set GOMEMLIMIT.
func boundMemory(settings *conf.Server) {
	memory.SetLimit(memoryOf(settings), cacheSize(settings))
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryOf(settings) / 5 * 4)
	}
}

// boundGarbage keeps resident memory near server.cache-size. With the default 256 MiB cache full and 32 clients loading
// tables, the peak was 328 MB with it and 633 MB without, for 10% more processor time per load.
//
// It applies to the whole process, unless the operator has set GOGC.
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
