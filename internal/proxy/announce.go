package proxy

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const announceInterval = 250 * time.Millisecond

var fingerprintSeed = maphash.MakeSeed()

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
		if visible != c.visibleTools {
			if c.visibleTools = visible; !c.toolsChanged.Swap(true) {
				go c.relay.Nudge() // A slow client must not hold up the others.
			}
		}
	}
}

// fingerprintTools sums up the tools that the caller may see, so that a change can be noticed.
func (c *call) fingerprintTools(now time.Time) (sum uint64) {
	s := c.proxy.state.Load()
	for _, tool := range s.link.offers.viewOf(&c.holder).all() {
		request := policy.Request{Object: policy.Tool, Name: tool.Name, Offered: tool, IgnoreConditions: true}
		if s.engine.Decide(c.caller(), &request, now).Allowed() {
			sum += maphash.String(fingerprintSeed, tool.Digest)
		}
	}
	return sum
}
