package policy

import (
	"sync"

	"github.com/maypok86/otter/v2"
)

// memoize remembers up to size results of a pure function. The cache is made on first use, so an
// idle process does not pay for it.
func memoize[V any](size int, compute func(string) V) func(string) V {
	cache := sync.OnceValue(func() *otter.Cache[string, V] {
		return otter.Must(&otter.Options[string, V]{MaximumSize: size})
	})
	return func(key string) V {
		value, ok := cache().GetIfPresent(key)
		if !ok {
			value = compute(key)
			cache().Set(key, value)
		}
		return value
	}
}
