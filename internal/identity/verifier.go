// Package identity verifies the token of the person, service or ServiceAccount that an agent acts
// for, and says who that is.
package identity

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/ratecap"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Subject is the holder of a verified token.
type Subject struct {
	token.Identity
	// Expiry is when the token ends.
	Expiry time.Time
	// MissingGroups, if set, is a sentence on why Groups may lack some that the person is in.
	MissingGroups string
}

// Verifier knows the IdentityProviders in force and their keys. It is safe for concurrent use.
type Verifier struct {
	origin    string
	review    Reviewer
	reviewCap *ratecap.Cap
	log       *slog.Logger

	updating  sync.Mutex
	providers atomic.Pointer[providerSet]
}

type providerSet struct {
	byIssuer, byName map[string]*Provider
	people           policy.People
}

// NewVerifier returns a verifier that knows no provider yet.
func NewVerifier(origin string, review Reviewer, log *slog.Logger) *Verifier {
	v := &Verifier{origin: origin, review: review, reviewCap: ratecap.New(reviewsPerNamespace, reviewsOverall), log: log}
	v.providers.Store(&providerSet{})
	return v
}

// SetProviders takes every IdentityProvider in the cluster. The keys of those in force are kept
// fresh until ctx ends, and survive edits that leave the way to the provider as it was.
func (v *Verifier) SetProviders(ctx context.Context, all []*v1alpha1.IdentityProvider) {
	v.updating.Lock()
	defer v.updating.Unlock()
	unused := map[connection]*keySource{}
	for _, provider := range v.providers.Load().byName {
		unused[provider.source.connection] = provider.source
	}
	next := &providerSet{byIssuer: map[string]*Provider{}, byName: map[string]*Provider{}, people: policy.NewPeople(all)}
	inForce, _ := policy.ProvidersInForce(all)
	for _, object := range inForce {
		way := connectionOf(object)
		source := unused[way]
		delete(unused, way)
		if source == nil {
			source = newKeySource(way, v.log)
			source.start(ctx)
		}
		provider := &Provider{Object: object, source: source, mapping: newMapping(object, all)}
		next.byIssuer[object.Spec.Issuer], next.byName[object.Name] = provider, provider
	}
	v.providers.Store(next)
	for _, source := range unused {
		source.stop()
	}
}

// Provider returns an IdentityProvider that is in force.
func (v *Verifier) Provider(name string) (*Provider, bool) {
	provider, found := v.providers.Load().byName[name]
	return provider, found
}

// People says who is blocked, and which providers are in force.
func (v *Verifier) People() policy.People { return v.providers.Load().people }

// Verify says whose token an agent of namespace has presented. If it refuses a token that
// a provider did sign, it still returns whom that names, for the Incident.
func (v *Verifier) Verify(ctx context.Context, compact, namespace string) (*Subject, *refusal.Refusal) {
	presented, refused := parseToken(compact)
	if refused != nil {
		return nil, refused
	}
	issuer := presented.claims.text("iss")
	if issuer == v.origin || strings.HasPrefix(issuer, v.origin+names.UpstreamIssuerPrefix) {
		return nil, invalid("is one of Chokepoint's own").
			WithFix("Send the token that the identity provider issued to the person.")
	}
	providers := v.providers.Load()
	if provider := providers.byIssuer[issuer]; provider != nil {
		return provider.verifyAccessToken(ctx, presented)
	}
	if strings.HasPrefix(presented.claims.text("sub"), token.ServiceAccountPrefix) {
		return v.verifyServiceAccount(ctx, presented, namespace)
	}
	unknown := refusal.New(v1alpha1.ReasonUnknownProvider, "No IdentityProvider in force has the issuer %.256q.", issuer)
	for known, provider := range providers.byIssuer {
		if strings.TrimSuffix(known, "/") == strings.TrimSuffix(issuer, "/") {
			return nil, unknown.WithFix("Make spec.issuer of IdentityProvider %s match exactly: it differs by a closing slash.", provider.Object.Name)
		}
	}
	return nil, unknown.WithFix("Create an IdentityProvider with exactly that issuer, or send a token from a provider that has one.")
}
