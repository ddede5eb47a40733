// Package cache configures otter for the path that every call takes.
package cache

import (
	"time"
	"unsafe"

	"github.com/maypok86/otter/v2"
)

// New returns a cache of about maxBytes, whose entries go when unused for idle. weigh estimates an
// entry's bytes.
func New[K comparable, V any](maxBytes uint64, idle time.Duration, weigh func(K, V) int) *otter.Cache[K, V] {
	return otter.Must(&otter.Options[K, V]{
		MaximumWeight:    maxBytes,
		Weigher:          func(key K, value V) uint32 { return uint32(weigh(key, value)) }, //nolint:gosec // Entries are far below 4 GiB.
		ExpiryCalculator: otter.ExpiryAccessing[K, V](idle),
		// Upkeep takes less time than waking another thread to do it.
		Executor: func(upkeep func()) { upkeep() },
	})
}

// Peek is a lookup that does not count as a use, so the entry goes at a fixed time after it was set.
// Among thousands of entries, recording a use takes more trips to memory than finding the entry.
func Peek[K comparable, V any](c *otter.Cache[K, V], key K) (V, bool) {
	entry, found := c.GetEntryQuietly(key)
	return entry.Value, found
}

// Borrow makes a key of bytes without copying them. It is only for a lookup, which does not keep it.
func Borrow(key []byte) string {
	return unsafe.String(unsafe.SliceData(key), len(key)) //nolint:gosec // See above.
}
