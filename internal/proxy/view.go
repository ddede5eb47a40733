package proxy

import (
	"sync"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/discovery"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// callerOnlyLifetime is how long a tool stays on record that callers' lists have, and discovery's lack.
const callerOnlyLifetime = time.Hour

// view is the definition of each tool that this replica saw last.
type view struct {
	mu    sync.RWMutex
	tools map[string]*sighting
}

type sighting struct {
	tool *tooldef.Tool
	// askedAt is when the list was asked for. What the server had then, it may have changed since.
	askedAt    time.Time
	discovered bool
}

// lookup returns a tool, if it was seen at or after since.
func (v *view) lookup(name string, since time.Time) *tooldef.Tool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if seen := v.tools[name]; seen != nil && !seen.askedAt.Before(since) {
		return seen.tool
	}
	return nil
}

// record notes the tools of one list, and reports whether anything is new. If the list is
// discovery's, tools that it no longer has are forgotten.
func (v *view) record(tools []*tooldef.Tool, askedAt time.Time, discovered bool, isApproved func(*tooldef.Tool) bool) (changed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.tools == nil {
		v.tools = make(map[string]*sighting, len(tools))
	}
	for _, tool := range tools {
		seen := v.tools[tool.Name]
		if seen == nil {
			if len(v.tools) < 2*discovery.MaxTools {
				v.tools[tool.Name], changed = &sighting{tool, askedAt, discovered}, true
			}
			continue
		}
		seen.discovered = seen.discovered || discovered
		differs := seen.tool.Digest != tool.Digest
		// Where one list has a name twice, nobody knows which would run, so the unapproved one counts.
		if askedAt.After(seen.askedAt) || differs && askedAt.Equal(seen.askedAt) && !isApproved(tool) {
			seen.tool, seen.askedAt, changed = tool, askedAt, changed || differs
		}
	}
	if discovered {
		for name, seen := range v.tools {
			if age := askedAt.Sub(seen.askedAt); age > 0 && seen.discovered || age > callerOnlyLifetime {
				delete(v.tools, name)
				changed = true
			}
		}
	}
	return changed
}

func (v *view) size() int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return len(v.tools)
}

func (v *view) all() []*tooldef.Tool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	tools := make([]*tooldef.Tool, 0, len(v.tools))
	for _, seen := range v.tools {
		tools = append(tools, seen.tool)
	}
	return tools
}
