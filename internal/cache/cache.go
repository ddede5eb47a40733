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

// Lookup finds a key that is given as bytes, without copying them.
func Lookup[V any](c *otter.Cache[string, V], key []byte) (V, bool) {
	return c.GetIfPresent(unsafe.String(unsafe.SliceData(key), len(key))) //nolint:gosec // A lookup does not keep its key.
}
