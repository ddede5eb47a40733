// Package doctor checks an installation, or an agent's key file, and says what to do about each fault.
package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/agentclient"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// The outcomes of a check. Skipped is for want of a permission.
const (
	OK      = "ok"
	Warning = "warn"
	Failed  = "FAIL"
	Skipped = "skip"
)

// certificateNotice is how soon an expiry is worth a warning.
const certificateNotice = 7 * 24 * time.Hour

// Result is the outcome of one check.
type Result struct {
	Outcome string `json:"outcome"`
	Check   string `json:"check"`
	Message string `json:"message"`
}

// Report is the checks, in the order in which they ran.
type Report []Result

// Add records an outcome.
func (r *Report) Add(outcome, check, format string, args ...any) {
	*r = append(*r, Result{outcome, check, fmt.Sprintf(format, args...)})
}

// Healthy reports whether no check failed.
func (r *Report) Healthy() bool {
	return !slices.ContainsFunc(*r, func(result Result) bool { return result.Outcome == Failed })
}

// Key checks that an agent can get tokens from here. subjectToken may be empty.
func (r *Report) Key(ctx context.Context, agent *agentclient.Client, subjectToken string) {
	if !r.origin(ctx, agent, Failed) {
		return
	}
	// The key is judged before the subject, so the refusal of a made-up one says whether it is good.
	subject := subjectToken
	if subject == "" {
		subject = "chokepoint-doctor"
	}
	_, err := agent.Exchange(ctx, subject, "")
	switch refused, _ := errors.AsType[*agentclient.Refused](err); {
	case err == nil:
		r.Add(OK, "key", "the token service accepts it")
		r.Add(OK, "exchange", "the agent may act for this subject")
	case refused != nil && refused.Code == "invalid_grant":
		r.Add(OK, "key", "the token service accepts it")
		if subjectToken != "" {
			r.Add(Failed, "exchange", "%v Look it up with 'chokepoint incident'.", err)
		}
	case refused != nil:
		r.Add(Failed, "key", "%v Look it up with 'chokepoint incident', or get the current key with 'chokepoint key get'.", err)
	default:
		r.Add(Failed, "key", "%v", err)
	}
	for _, id := range slices.Sorted(maps.Keys(agent.Key.Servers)) {
		server, ours := names.ParseServer(strings.TrimPrefix(agent.Key.Servers[id], agent.Origin()+names.MCPPrefix))
		if !ours {
			r.Add(Failed, "server", "%s is not under the origin: get the key file again", id)
			continue
		}
		switch reply, err := agent.Fetch(ctx, server.MetadataURL(agent.Origin()), nil, &struct{}{}); {
		case err != nil:
			r.Add(Failed, "server", "%s: %v", id, err)
		case reply.StatusCode != http.StatusOK:
			r.Add(Warning, "server", "%s: its metadata gives %s; see whether the McpServer still exists", id, reply.Status)
		default:
			r.Add(OK, "server", "%s is at %s", id, agent.Key.Servers[id])
		}
	}
}

// origin checks the way to the token service, its certificate and its clock. unreachable is the
// outcome if there is no way.
func (r *Report) origin(ctx context.Context, agent *agentclient.Client, unreachable string) bool {
	var metadata struct {
		Issuer string `json:"issuer"`
	}
	origin := agent.Origin()
	reply, err := agent.Fetch(ctx, origin+"/.well-known/oauth-authorization-server", nil, &metadata)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		r.Add(unreachable, "TLS", "%v; under a private CA, give its certificate with --ca-file", err)
	case err != nil:
		r.Add(unreachable, "origin", "%v; an origin inside the cluster is out of reach from elsewhere", err)
	case metadata.Issuer == "":
		r.Add(Failed, "origin", "%s answers %s, and not as Chokepoint does: check the Ingress or HTTPRoute", origin, reply.Status)
	case metadata.Issuer != origin:
		r.Add(Failed, "origin", "%s says that the origin is %s: get the key file again, or correct the chart's origin", origin, metadata.Issuer)
	default:
		r.Add(OK, "origin", "%s answers", origin)
		r.certificate(origin, reply)
		r.clock(reply)
		return true
	}
	return false
}

func (r *Report) certificate(origin string, reply *agentclient.Reply) {
	if address, err := url.Parse(origin); err == nil && reply.TLS == nil && net.ParseIP(address.Hostname()).IsLoopback() {
		r.Add(OK, "TLS", "none is needed on loopback")
		return
	}
	if reply.TLS == nil {
		r.Add(Warning, "TLS", "tokens travel in plain HTTP, which is safe only inside a mesh")
		return
	}
	outcome, end := OK, reply.TLS.PeerCertificates[0].NotAfter
	if time.Until(end) < certificateNotice {
		outcome = Warning
	}
	r.Add(outcome, "TLS", "the certificate is trusted, and expires on %s", end.UTC().Format(time.RFC3339))
}

func (r *Report) clock(reply *agentclient.Reply) {
	theirs, err := http.ParseTime(reply.Header.Get("Date"))
	switch skew := time.Since(theirs).Abs().Truncate(time.Second); {
	case err != nil:
		r.Add(Warning, "clock", "the answer has no Date header to compare with")
	case skew > token.ClockSkew:
		r.Add(Failed, "clock", "this machine's differs from the token service's by %s, and assertions allow %s: set it by NTP", skew, token.ClockSkew)
	default:
		r.Add(OK, "clock", "within %s of the token service's", skew+time.Second)
	}
}
