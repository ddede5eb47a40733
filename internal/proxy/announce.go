package proxy

import (
	"context"
	"strconv"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const announceInterval = 250 * time.Millisecond

// prepareAnnouncements notes which tools a standing stream begins with. One that resumes from a
// bookmark hears at once of a change that came while the client had no stream.
func (c *call) prepareAnnouncements() {
	if c.announces = c.HTTP.IsGet() || c.standing && c.Message.WantsToolChanges; !c.announces {
		return
	}
	visible := c.fingerprintTools(c.Line.Time)
	serverID, known, isBookmark := mcp.ReadBookmark(c.Headers.LastEvent)
	c.Headers.LastEvent = serverID
	c.visibleTools.Store(visible)
	c.toolsChanged.Store(isBookmark && known != visible)
}

// knownTools is the fingerprint that the client was last told of, or zero if a word is still due.
func (c *call) knownTools() uint64 {
	if visible := c.visibleTools.Load(); !c.toolsChanged.Load() {
		return visible
	}
	return 0
}

// announceChanges tells standing streams when their caller's tools have changed. That takes a
// decision for each stream and tool, so it runs apart from revocation, and rests after each round
// for several times as long as the round took.
func (p *Proxy) announceChanges(ctx context.Context) {
	const restFactor = 4
	for lastRound, took := time.Now(), time.Duration(0); sleep(ctx, announceInterval+restFactor*took); {
		now := time.Now()
		if s := p.state.Load(); p.open.toolsMayDiffer.Swap(false) || s != nil && s.engine.LapsesBetween(lastRound, now) {
			p.announce(now)
		}
		lastRound, took = now, time.Since(now)
	}
}

func (p *Proxy) announce(now time.Time) {
	byToken := map[*token.Claims]uint64{}
	for _, c := range p.open.all() {
		if !c.announces || c.Context().Err() != nil {
			continue
		}
		visible, known := byToken[c.holder.Claims]
		if !known {
			visible = c.fingerprintTools(now)
			byToken[c.holder.Claims] = visible
		}
		if visible != c.visibleTools.Load() {
			if !c.toolsChanged.Swap(true) {
				go c.relay.Nudge() // A slow client must not hold up the others.
			}
			c.visibleTools.Store(visible) // After toolsChanged, for knownTools.
		}
	}
}

// fingerprintTools sums up the tools that the caller may see, so that a change can be noticed. Every
// replica comes to the same sum.
func (c *call) fingerprintTools(now time.Time) uint64 {
	s, sum := c.proxy.state.Load(), uint64(1)
	for _, tool := range s.link.offers.viewOf(&c.holder).all() {
		request := policy.Request{Object: policy.Tool, Name: tool.Name, Offered: tool, IgnoreConditions: true}
		if s.engine.Decide(c.caller(), &request, now).Allowed() {
			part, _ := strconv.ParseUint(tool.Digest[len(tool.Digest)-16:], 16, 64) // A digest ends in hex.
			sum += part
		}
	}
	return sum
}
