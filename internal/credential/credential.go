// Package credential makes the headers that an MCP server receives in place of the agent's token.
package credential

import (
	"context"
	"slices"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Holder is whom a credential is for.
type Holder struct {
	Claims *token.Claims
	// Token is the narrowed access token, which only the broker may be shown. Discovery has none.
	Token string
	// Memo is the access token's. Without one, each request gets a newly signed token.
	Memo *Memo
}

// Discovery is the holder that a proxy lists tools as. Brokered types are never asked for it.
var Discovery = &Holder{Claims: &token.Claims{Subject: token.DiscoverySubject, Kind: token.Service, Agent: token.DiscoverySubject}}

// Credential is shared between requests, and must not be modified.
type Credential struct {
	Headers []proxyconfig.Header
}

// Source makes credentials for one server. It is safe for concurrent use.
type Source interface {
	// Get is called for every request, so it caches. Its error is a *refusal.Refusal or a
	// *ConsentRequired.
	Get(ctx context.Context, holder *Holder) (*Credential, error)
	// Reject tells the source that the server answered 401 to a credential from Get, and reports
	// whether another Get may give a better one.
	Reject(holder *Holder, rejected *Credential) bool
}

// ConsentRequired says that the person must first connect their account in a browser.
type ConsentRequired struct {
	// URL is the link to give them.
	URL string
}

func (*ConsentRequired) Error() string { return "the person has not connected their account" }

// Config is what a Source is made from. When any of it changes, the proxy makes a new Source.
type Config struct {
	Server       names.Server
	Origin       string
	TokenService proxyconfig.TokenService
	Upstream     proxyconfig.Upstream
	// Keys are the server's own.
	Keys *token.KeySet
}

// New returns the source for the server's credential type.
func New(config *Config) (Source, error) {
	switch spec := &config.Upstream.Credential; spec.Type {
	case v1alpha1.CredentialNone:
		return fixed{&Credential{}}, nil
	case v1alpha1.CredentialSharedSecret:
		return fixed{present(spec, config.Upstream.Secret)}, nil
	case v1alpha1.CredentialSignedToken:
		return newSigned(config)
	case v1alpha1.CredentialImpersonation:
		return newImpersonation(&config.Upstream)
	case v1alpha1.CredentialTokenExchange, v1alpha1.CredentialConsent:
		return newBrokeredSource(config)
	default:
		return nil, refusal.New(v1alpha1.ReasonCredentialMisconfigured, "This proxy does not know the credential type %q.", spec.Type)
	}
}

// fixed gives every caller the same credential.
type fixed struct{ credential *Credential }

func (f fixed) Get(context.Context, *Holder) (*Credential, error) { return f.credential, nil }
func (fixed) Reject(*Holder, *Credential) bool                    { return false }

// present puts a secret or token in the header that the McpServer names.
func present(spec *v1alpha1.Credential, value string) *Credential {
	header, scheme := spec.Header, ""
	if header == "" || strings.EqualFold(header, "Authorization") {
		header, scheme = "Authorization", "Bearer"
	}
	if spec.Scheme != nil {
		scheme = *spec.Scheme
	}
	// A Secret often holds the whole header value.
	if prefix := scheme + " "; scheme != "" && !strings.HasPrefix(value, prefix) {
		value = prefix + value
	}
	return &Credential{Headers: []proxyconfig.Header{{Name: header, Value: value}}}
}

// disclosedGroups returns those of the holder's groups that the server may be told about.
func disclosedGroups(spec *v1alpha1.Credential, holder *Holder) []string {
	var groups []string
	for _, group := range holder.Claims.Groups {
		if slices.Contains(spec.Groups, group) && !strings.HasPrefix(group, token.SystemPrefix) {
			groups = append(groups, group)
		}
	}
	return groups
}
