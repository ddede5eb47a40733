package policy

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"io"

	"github.com/chokepoint-operator/chokepoint/internal/gzjson"
)

// Decoder reads what Encode stored. The zero Decoder is ready, and is not safe for concurrent use.
type Decoder struct {
	// agents are those of the latest policy, and known finds them by their lines.
	agents []Agent
	known  map[string]knownLine
}

type knownLine struct {
	text  string
	index int
}

// Decode returns a policy and its revision. A field that this release does not know might narrow
// access, so it is an error.
func (d *Decoder) Decode(data []byte) (p *Policy, revision string, err error) {
	digest, known := sha256.New(), make(map[string]knownLine, len(d.known))
	err = gzjson.Expand(data, func(document io.Reader) error {
		lines := bufio.NewScanner(io.TeeReader(document, digest))
		lines.Buffer(make([]byte, 32<<10), gzjson.MaxExpanded+1)
		p, err = d.readLines(lines, known)
		return cmp.Or(lines.Err(), err) // Damage cuts a line short.
	})
	if err != nil {
		return nil, "", fmt.Errorf("unreadable policy: %w", err)
	}
	d.agents, d.known = p.Agents, known
	return p, revisionOf(digest), nil
}

func (d *Decoder) readLines(lines *bufio.Scanner, known map[string]knownLine) (*Policy, error) {
	const roomForNew = 16
	p := &Policy{Agents: make([]Agent, 0, len(d.agents)+roomForNew)}
	lines.Scan()
	if err := unmarshal(lines.Bytes(), 1, p); err != nil {
		return nil, err
	}
	for index := 0; lines.Scan(); index++ {
		line, found := d.known[string(lines.Bytes())]
		if found {
			p.Agents = append(p.Agents, d.agents[line.index])
		} else {
			line.text, p.Agents = lines.Text(), append(p.Agents, Agent{})
			if err := unmarshal(lines.Bytes(), index+2, &p.Agents[index]); err != nil {
				return nil, err
			}
		}
		known[line.text] = knownLine{line.text, index}
	}
	return p, nil
}

func unmarshal(line []byte, number int, into any) error {
	if err := json.Unmarshal(line, into, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}
