package proxy

import (
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// definitions digests each tool definition once. It is keyed by the very bytes, so a changed
// definition cannot be taken for a known one.
type definitions struct {
	parsed *otter.Cache[string, *tooldef.Tool]
}

func newDefinitions() *definitions {
	return &definitions{cache.New(48<<20, 5*time.Minute, func(raw string, _ *tooldef.Tool) int { return 2*len(raw) + 256 })}
}

func (d *definitions) parse(definition []byte) (*tooldef.Tool, error) {
	if tool, ok := d.parsed.GetIfPresent(cache.Borrow(definition)); ok {
		return tool, nil
	}
	tool, err := tooldef.Parse(definition)
	if err == nil {
		d.parsed.Set(string(definition), tool)
	}
	return tool, err
}
