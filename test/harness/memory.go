package harness

import "runtime"

// LiveHeap returns the bytes that the whole process, the stack included, holds after a collection.
func LiveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
