package policy

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/chokepoint-operator/chokepoint/internal/gzjson"
)

// Decoder reads what Encode stored. The zero Decoder is ready, and is not safe for concurrent use.
type Decoder struct {
	// agents are those of the latest policy, by their lines.
	agents map[string]decodedLine
}

type decodedLine struct {
	text  string
	agent *Agent
}

// Decode returns a policy and its revision. A field that this release does not know might narrow
// access, so it is an error.
func (d *Decoder) Decode(data []byte) (*Policy, string, error) {
	document, err := gzjson.Expand(data)
	if err != nil {
		return nil, "", fmt.Errorf("unreadable policy: %w", err)
	}
	lines := bytes.Split(document, []byte("\n"))
	p, agents := &Policy{Agents: make([]Agent, len(lines)-1)}, make(map[string]decodedLine, len(lines))
	for i, line := range lines {
		var into any = p
		if i > 0 {
			agent := &p.Agents[i-1]
			if known, found := d.agents[string(line)]; found {
				*agent, agents[known.text] = *known.agent, decodedLine{known.text, agent}
				continue
			}
			text := string(line)
			agents[text], into = decodedLine{text, agent}, agent
		}
		if err := json.Unmarshal(line, into, json.RejectUnknownMembers(true)); err != nil {
			return nil, "", fmt.Errorf("unreadable policy: line %d: %w", i+1, err)
		}
	}
	d.agents = agents
	return p, revisionOf(document), nil
}
