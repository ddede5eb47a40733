// Package discovery is the MCP client that asks a server what it offers. It digests the bytes that
// the server sends, as the relay does, and not a copy that went through an SDK's types.
package discovery

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/credential"
	"github.com/chokepoint-operator/chokepoint/internal/mcp"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
	"github.com/chokepoint-operator/chokepoint/internal/upstream"
)

// Bounds on one listing.
const (
	MaxTools     = 10_000
	maxPages     = 2_000
	maxListBytes = 32 << 20
	listTimeout  = time.Minute
	closeTimeout = 5 * time.Second
)

var (
	clientInfo = mcp.Object{"name": "chokepoint", "version": "1"}
	// capabilities are claimed because servers hide the tools that need them. We call no tool, so we
	// are never asked. Roots are left out: a server may ask for those before it lists.
	capabilities = mcp.Object{"sampling": mcp.Object{}, "elicitation": mcp.Object{"form": mcp.Object{}, "url": mcp.Object{}}}
)

// Listing is what a server offers.
type Listing struct {
	Tools        []tooldef.Tool
	Instructions string
}

// List asks a server once, with no credential but upstream's headers.
func List(ctx context.Context, target proxyconfig.Upstream) (*Listing, error) {
	target.Credential = v1alpha1.Credential{Type: v1alpha1.CredentialNone}
	return ListAs(ctx, upstream.New(&credential.Config{Upstream: target}), credential.Discovery, tooldef.Parse)
}

// ListAs asks a server once, in a session of the holder's. parse is tooldef.Parse, or a cache of it.
func ListAs(ctx context.Context, server *upstream.Server, holder *credential.Holder, parse Parser) (*Listing, error) {
	session, err := Open(ctx, server, holder, parse)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.List(ctx)
}

// ListIn asks in a session that the holder has open, which may have tools that a new one lacks.
func ListIn(ctx context.Context, server *upstream.Server, holder *credential.Holder, parse Parser, id, version string) (*Listing, error) {
	session := &Session{server: server, holder: holder, parse: parse, id: id, version: version, hasTools: true}
	// Our request ids must not be the client's, which count up from 0.
	session.lastRequest.Store(1<<30 + rand.Int64N(1<<29)) //nolint:gosec // They are no secret.
	return session.List(ctx)
}

// Parser reads a tool's definition.
type Parser func(definition []byte) (*tooldef.Tool, error)

// Session is a conversation with a server, in whichever revision that speaks.
type Session struct {
	server       *upstream.Server
	holder       *credential.Holder
	parse        Parser
	id, version  string
	instructions string
	lastRequest  atomic.Int64
	// hasTools is false for a server of only resources or prompts.
	hasTools, announcesChanges bool
}

// Open starts a session, which the caller must Close.
func Open(ctx context.Context, server *upstream.Server, holder *credential.Holder, parse Parser) (*Session, error) {
	s := &Session{server: server, holder: holder, parse: parse}
	if err := s.greet(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) greet(ctx context.Context) error {
	reply, err := s.request(ctx, mcp.Initialize, mcp.Object{"protocolVersion": mcp.LegacyVersion, "capabilities": capabilities, "clientInfo": clientInfo})
	if _, isDeclined := errors.AsType[*declined](err); isDeclined && s.id == "" {
		s.version = mcp.ModernVersion
		var modernErr error
		if reply, modernErr = s.request(ctx, mcp.Discover, mcp.Object{}); modernErr == nil {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	tools := reply.Result.Capabilities.Tools
	s.instructions, s.hasTools, s.announcesChanges = reply.instructions, tools != nil, tools != nil && tools.ListChanged
	if s.version == mcp.ModernVersion {
		return nil
	}
	s.version = cmp.Or(reply.Result.ProtocolVersion, mcp.LegacyVersion)
	response, err := s.send(ctx, http.MethodPost, s.version, mcp.Object{"method": mcp.Initialized}, time.Now().Add(listTimeout))
	if err == nil {
		response.Discard()
	}
	return err
}

// List reads every page of tools. Definitions that cannot be read are left out, and so stay hidden.
func (s *Session) List(ctx context.Context) (*Listing, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, refusal.New(v1alpha1.ReasonServerTimeout, "Listing the server's tools took more than a minute."))
	defer cancel()
	listing, size, params := &Listing{Instructions: s.instructions}, 0, mcp.Object{}
	// An empty cursor continues a list, yet some servers end theirs with one. Asked for that page,
	// they decline, or start over.
	cursors, digests := map[string]bool{}, map[string]bool{}
	for range maxPages {
		reply, err := s.request(ctx, mcp.ListTools, params)
		if _, isDeclined := errors.AsType[*declined](err); isDeclined && (!s.hasTools || params["cursor"] == "") {
			return listing, nil
		}
		if err != nil {
			return nil, err
		}
		for _, tool := range reply.tools {
			if !digests[tool.Digest] {
				listing.Tools, digests[tool.Digest] = append(listing.Tools, tool), true
			}
		}
		if size += reply.size + len(reply.message); len(listing.Tools) > MaxTools || size > maxListBytes {
			break
		}
		next := reply.Result.NextCursor
		if next == nil || cursors[*next] {
			return listing, nil
		}
		params, cursors[*next] = mcp.Object{"cursor": *next}, true
	}
	return nil, upstream.BadReply("its tool list has more than 10,000 tools, 2,000 pages or 32 MiB")
}

// Watch calls changed for each announced change of tools, until the server's stream or ctx ends.
// It returns false at once if the server has no such stream.
func (s *Session) Watch(ctx context.Context, changed func()) bool {
	if !s.announcesChanges {
		return false
	}
	reply := &reply{parse: s.parse, changed: changed}
	if s.version < mcp.ModernVersion {
		response, err := s.send(ctx, http.MethodGet, s.version, nil, time.Time{})
		if err == nil && reply.follow(ctx, response) {
			return true
		}
		if s.id != "" {
			return false
		}
	}
	listen := s.message(mcp.ModernVersion, mcp.Listen, mcp.Object{"notifications": mcp.Object{"toolsListChanged": true}})
	response, err := s.send(ctx, http.MethodPost, mcp.ModernVersion, listen, time.Time{})
	return err == nil && reply.follow(ctx, response) && !reply.answered
}

// Close deletes the session at the server, if that keeps one.
func (s *Session) Close() {
	if s.id == "" {
		return
	}
	if response, err := s.send(context.Background(), http.MethodDelete, s.version, nil, time.Now().Add(closeTimeout)); err == nil {
		response.Discard()
	}
}

// declined is a server's own refusal of a request, as opposed to a failure on the way.
type declined struct{ *refusal.Refusal }

func (d *declined) Unwrap() error { return d.Refusal }

func (s *Session) request(ctx context.Context, method string, params mcp.Object) (*reply, error) {
	response, err := s.send(ctx, http.MethodPost, s.version, s.message(s.version, method, params), time.Now().Add(listTimeout))
	if err != nil {
		return nil, err
	}
	defer response.Discard()
	if method == mcp.Initialize {
		s.id = string(response.Header().Peek(mcp.SessionHeader))
	}
	switch status := response.Status(); {
	case s.id == "" && (status == http.StatusNotFound || status == http.StatusMethodNotAllowed):
		return nil, &declined{upstream.NoEndpoint(status)}
	case status >= http.StatusBadRequest:
		return nil, &declined{refusal.New(v1alpha1.ReasonServerUnavailable, "The server answers %d to %s.", status, method).
			WithFix("Check that spec.url is a Streamable HTTP endpoint, not one of the old HTTP+SSE transport, and that the server accepts its host name.")}
	}
	r := &reply{parse: s.parse}
	if err := r.read(ctx, response); err != nil {
		return nil, err
	}
	if !r.answered || json.Unmarshal(r.message, r) != nil {
		return nil, upstream.BadReply("it holds no readable answer to " + method)
	}
	if r.Error != nil {
		return nil, &declined{refusal.New(v1alpha1.ReasonServerUnavailable, "The server answers %s with the JSON-RPC error %d.", method, r.Error.Code).
			WithFix("Look at the server's own logs.")}
	}
	return r, nil
}
