package main

import (
	"github.com/chokepoint-operator/chokepoint/test/bench/upstream"
)

// path is what stands between the callers and the MCP server.
type path string

const (
	viaNginx    path = "nginx"
	viaTwoNginx path = "nginx twice"
	viaPeer     path = "peer"
	viaProxy    path = "proxy"
	viaBoth     path = "router and proxy"
)

// row is one kind of work.
type row struct {
	name, work string
	// call is nil for tools/list.
	call *upstream.Call
	// server is the McpServer's name, if not defaultServer.
	server string
	// compared rows also go through nginx and the peer.
	compared bool
	// chained rows also go through two of nginx, which share a core as the router and the proxy do.
	chained      bool
	rate, people int
	tls, refused bool
	targets      []target
}

// target bounds the CPU of one of our paths by that of another path.
type target struct {
	of, against path
	// router takes only the router's share of viaBoth.
	router bool
	limit  float64
}

var eachHopNearNginx = []target{
	{of: viaBoth, router: true, against: viaNginx, limit: 1.2},
	{of: viaProxy, against: viaNginx, limit: 1.2},
}

var rows = []row{
	{name: "small", work: "Small call, saturated", call: &upstream.Small, compared: true, targets: []target{
		{of: viaBoth, against: viaPeer, limit: 1. / 4},
		{of: viaBoth, against: viaNginx, limit: 5},
		{of: viaProxy, against: viaPeer, limit: 1. / 7},
		{of: viaProxy, against: viaNginx, limit: 3},
	}},
	{name: "tokens", work: "10,000 different tokens", call: &upstream.Small, people: 10_000},
	{name: "paced", work: "Small call at 1,000 a second", call: &upstream.Small, rate: 1000, compared: true, targets: []target{
		{of: viaProxy, against: viaPeer, limit: 1. / 2},
	}},
	{name: "list", work: "List of 100 tools, filtered to 50", compared: true, targets: []target{
		{of: viaBoth, against: viaPeer, limit: 1. / 15},
	}},
	{name: "arguments", work: "64 KiB of arguments", call: &upstream.LargeArguments, compared: true, targets: []target{
		{of: viaBoth, against: viaPeer, limit: 1. / 8},
	}},
	{name: "result", work: "1 MiB result", call: &upstream.LargeResult, compared: true, chained: true, targets: eachHopNearNginx},
	{name: "result-image", work: "1 MiB image", call: &upstream.LargeImage, compared: true, targets: eachHopNearNginx},
	{name: "result-records", work: "1 MiB of small records", call: &upstream.LargeStructured, compared: true, targets: eachHopNearNginx},
	{name: "result-event", work: "1 MiB result in an event stream", call: &upstream.LargeEvent, compared: true, targets: eachHopNearNginx},
	{name: "result-tls", work: "1 MiB result over TLS", call: &upstream.LargeResult, tls: true},
	{name: "tls", work: "Small call over TLS", call: &upstream.Small, tls: true},
	{name: "events", work: "Event-stream reply", call: &upstream.Streamed},
	{name: "session", work: "Small call in a session", call: &upstream.Small, server: sessionServer},
	{name: "when", work: "A `when` of three terms", call: &upstream.Conditional},
	{name: "denied", work: "Refused call", call: &upstream.Ungranted, refused: true},
	{name: "none", work: "Credential `None`", call: &upstream.Small, server: "none"},
	{name: "shared", work: "Credential `SharedSecret`", call: &upstream.Small, server: "shared"},
	{name: "impersonation", work: "Credential `Impersonation`", call: &upstream.Small, server: "impersonation"},
	{name: "brokered", work: "Credential `TokenExchange`", call: &upstream.Small, server: "brokered"},
	{name: "consent", work: "Credential `Consent`", call: &upstream.Small, server: consentServer},
}
