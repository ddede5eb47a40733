// Package heap measures memory for tests.
package heap

import "runtime"

// Live returns the bytes that the whole process holds after a collection.
func Live() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
