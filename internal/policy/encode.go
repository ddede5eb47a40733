package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"hash"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/gzjson"
)

// Encoded is a policy in its stored form.
type Encoded struct {
	Data []byte
	// Revision is the same for equal policies.
	Revision string
	// Dropped are the client ids of the agents that did not fit, and are refused.
	Dropped []string
}

// Encode packs a policy into at most limit bytes. It never fails for size, since that would leave
// an older, wider policy in force: it drops agents, those of other namespaces first.
//
// A policy is stored as lines of JSON, one for each agent after one for all else, so that a change
// costs both ends only the lines that it touches. Two policies of one server must not be encoded at once.
func Encode(p *Policy, limit int) Encoded {
	if encoded, fits := encode(p, limit); fits {
		return encoded
	}
	ranked := rankAgents(p)
	withFirst := func(count int) (Encoded, bool) {
		part := *p
		part.Agents, part.Full, part.Shared = ranked[:count], true, maps.Clone(p.Shared)
		kept := map[string]bool{}
		for i := range part.Agents {
			kept[namespaceOf(part.Agents[i].ID)] = true
		}
		maps.DeleteFunc(part.Shared, func(namespace string, _ v1alpha1.Grant) bool { return !kept[namespace] })
		return encode(&part, limit)
	}
	count := max(0, sort.Search(len(ranked), func(n int) bool { _, fits := withFirst(n); return !fits })-1)
	encoded, fits := withFirst(count)
	if !fits {
		count = 0
		encoded, _ = encode(&Policy{Server: p.Server, Full: true}, limit)
	}
	for i := range ranked[count:] {
		encoded.Dropped = append(encoded.Dropped, ranked[count+i].ID)
	}
	slices.Sort(encoded.Dropped)
	return encoded
}

func lineOf(agent *Agent) []byte {
	if agent.line == nil {
		return marshal(agent)
	}
	if *agent.line == nil {
		*agent.line = marshal(agent)
	}
	return *agent.line
}

func encode(p *Policy, limit int) (Encoded, bool) {
	parts, lineBreak := append(make([][]byte, 0, 1+2*len(p.Agents)), marshal(p)), []byte("\n")
	for i := range p.Agents {
		parts = append(parts, lineBreak, lineOf(&p.Agents[i]))
	}
	digest, size := sha256.New(), 0
	for _, part := range parts {
		digest.Write(part)
		size += len(part)
	}
	encoded := Encoded{Data: gzjson.Compress(parts...), Revision: revisionOf(digest)}
	return encoded, len(encoded.Data) <= limit && size <= gzjson.MaxExpanded
}

func marshal(value any) []byte {
	document, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return []byte("{}") // The zero policy and the zero agent refuse everything.
	}
	return document
}

// rankAgents puts the server's own namespace first. Then the smaller go before the larger, so that
// whoever overfills a policy is the one left out.
func rankAgents(p *Policy) []Agent {
	size, namespaceSize := map[string]int{}, map[string]int{}
	for i := range p.Agents {
		agent := &p.Agents[i]
		size[agent.ID] = len(lineOf(agent))
		namespaceSize[namespaceOf(agent.ID)] += size[agent.ID]
	}
	weight := func(agent *Agent) int {
		switch namespace := namespaceOf(agent.ID); {
		case namespace == p.Server.Namespace:
			return 0
		case agent.NotShared:
			return gzjson.MaxExpanded + namespaceSize[namespace]
		default:
			return min(namespaceSize[namespace], gzjson.MaxExpanded)
		}
	}
	return slices.SortedFunc(slices.Values(p.Agents), func(a, b Agent) int {
		return cmp.Or(cmp.Compare(weight(&a), weight(&b)), cmp.Compare(size[a.ID], size[b.ID]), cmp.Compare(a.ID, b.ID))
	})
}

func revisionOf(digest hash.Hash) string { return hex.EncodeToString(digest.Sum(nil)[:8]) }

func namespaceOf(clientID string) string {
	namespace, _, _ := strings.Cut(clientID, "/")
	return namespace
}
