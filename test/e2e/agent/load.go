package agent

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Load is a steady stream of one call, through the router at URL and straight to ProxyURL.
type Load struct {
	URL, ProxyURL, Body string
}

// Counts say how a load has gone since it started.
type Counts struct {
	Calls, Exchanges int
	Failures         []string
}

const callInterval = 100 * time.Millisecond

// A caller is one way in which agents behave.
type caller struct {
	name              string
	direct, reconnect bool
	// keepToken is how long a token is used. Long-kept ones outlive the keys that they came from.
	keepToken time.Duration
}

var callers = []caller{
	{name: "new tokens", keepToken: time.Second},
	{name: "old tokens", keepToken: 4 * time.Minute},
	{name: "new connections", reconnect: true, keepToken: 10 * time.Second},
	{name: "direct", direct: true, keepToken: time.Second},
	{name: "direct, old tokens", direct: true, reconnect: true, keepToken: 4 * time.Minute},
}

type load struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
	mu      sync.Mutex
	counts  Counts
}

func (l *load) start(order Load) Counts {
	l.stop()
	ctx, cancel := context.WithCancel(context.Background())
	l.cancel, l.counts = cancel, Counts{}
	for _, caller := range callers {
		l.running.Go(func() { l.run(ctx, caller, order) })
	}
	return Counts{}
}

func (l *load) stop() Counts {
	if l.cancel != nil {
		l.cancel()
	}
	l.running.Wait()
	return l.snapshot()
}

func (l *load) snapshot() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

func (l *load) run(ctx context.Context, caller caller, order Load) {
	client, err := newClient()
	if err != nil {
		l.count(&l.counts.Calls, false, caller.name, Answer{Body: err.Error()})
		return
	}
	defer client.CloseIdleConnections()
	exchange, call := Exchange{}, Call{URL: order.URL, Body: order.Body}
	if caller.direct {
		exchange.Resource, call.URL = order.URL, order.ProxyURL
	}
	var renewAt time.Time
	for ticks := time.Tick(callInterval); ctx.Err() == nil; <-ticks {
		if time.Now().After(renewAt) {
			answer := exchange.send(client)
			if !l.count(&l.counts.Exchanges, answer.Status == http.StatusOK, caller.name+", exchange", answer) {
				continue
			}
			call.Token, renewAt = answer.Token, time.Now().Add(caller.keepToken)
		}
		answer := call.send(client)
		l.count(&l.counts.Calls, answer.Succeeded(), caller.name, answer)
		if caller.reconnect {
			client.CloseIdleConnections()
		}
	}
}

func (l *load) count(total *int, ok bool, who string, answer Answer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	*total++
	if !ok {
		failure := fmt.Sprintf("%s %s: %d %s", time.Now().Format("15:04:05.000"), who, answer.Status, answer.Body)
		l.counts.Failures = append(l.counts.Failures, failure)
	}
	return ok
}
