package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// ServerOf identifies an McpServer.
func ServerOf(server *v1alpha1.McpServer) names.Server {
	return names.Server{Namespace: server.Namespace, Name: server.Name, Environment: Environment(server.Spec.Environment)}
}

// Environment applies the schema's default, which manifests read from files lack.
func Environment(environment string) string { return cmp.Or(environment, v1alpha1.DefaultEnvironment) }

// Target returns the namespace and name of the server that an entry of an object in namespace means.
func Target(entry *v1alpha1.ServerAccess, namespace string) (string, string) {
	return cmp.Or(entry.Namespace, namespace), entry.Server
}

// IsPublished reports whether an Agent is past its draft.
func IsPublished(agent *v1alpha1.Agent) bool {
	return agent.Spec.Published == nil || *agent.Spec.Published
}

// IsSuspended takes any value but "false" for a suspension: "True" or "yes" must not fail open.
func IsSuspended(agent *v1alpha1.Agent) bool {
	value, set := agent.Annotations[v1alpha1.SuspendedAnnotation]
	return set && !strings.EqualFold(value, "false")
}

// GeneratesKey reports whether the operator keeps a key for the Agent.
func GeneratesKey(agent *v1alpha1.Agent) bool {
	keys := agent.Spec.Keys
	return keys == nil || keys.Generate == nil || *keys.Generate
}

// RequiresPerson reports whether a server refuses services and ServiceAccounts.
func RequiresPerson(server *v1alpha1.McpServer) bool {
	return server.Spec.RequirePerson || server.Spec.Credential.Type.NeedsPerson()
}

// isLive is false once an object's deletion was asked for: a finalizer must not prolong access.
func isLive(object metav1.Object) bool { return object.GetDeletionTimestamp() == nil }

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	if t.Unix() <= 0 {
		return time.Unix(1, 0).UTC() // The zero time must not read as "never".
	}
	return t.UTC()
}

// AgentKey is a public key that may sign an agent's assertions, until it expires.
type AgentKey struct {
	Key
	KID    string
	Public jose.JSONWebKey
}

// Expired reports whether the key's time is up.
func (k Key) Expired(now time.Time) bool { return expired(k.ExpiresAt, now) }

// AgentKeys returns an Agent's keys. Its own come from the spec, so that removing one takes effect
// even while the operator is down. Unreadable ones are left out.
func AgentKeys(agent *v1alpha1.Agent) []AgentKey {
	var keys []AgentKey
	add := func(kid, text string, expiresAt *metav1.Time) {
		if parsed := parseKey(text); parsed != nil {
			keys = append(keys, AgentKey{Key{parsed.Thumbprint, timeOf(expiresAt)}, kid, parsed.Public})
		}
	}
	for _, key := range agent.Status.Keys {
		if key.Generated && GeneratesKey(agent) {
			add(key.KID, key.PublicKey, key.ExpiresAt)
		}
	}
	if agent.Spec.Keys != nil {
		for _, key := range agent.Spec.Keys.Public {
			add(key.KID, key.PublicKey, key.ExpiresAt)
		}
	}
	return keys
}

// parseKey remembers its results, since an Agent's keys are read anew at each change of it or its Delegations.
var parseKey = memoize(100_000, func(text string) *AgentKey {
	public, err := token.ParsePublicKey(text)
	if err != nil {
		return nil
	}
	return &AgentKey{Thumbprint: token.Thumbprint(public), Public: public}
})

// ProvidersInForce settles clashes of issuer or prefix in favour of the older provider. It returns
// the winners, and for the name of each loser the reason.
func ProvidersInForce(all []*v1alpha1.IdentityProvider) ([]*v1alpha1.IdentityProvider, map[string]string) {
	byAge := slices.SortedFunc(slices.Values(all), func(a, b *v1alpha1.IdentityProvider) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	var inForce []*v1alpha1.IdentityProvider
	clashes := map[string]string{}
	for _, provider := range byAge {
		for _, older := range inForce {
			if older.Spec.Issuer == provider.Spec.Issuer {
				clashes[provider.Name] = fmt.Sprintf("IdentityProvider %s already has this issuer; add the audiences there and delete this one", older.Name)
				break
			}
			if older.Spec.Prefix == provider.Spec.Prefix {
				clashes[provider.Name] = fmt.Sprintf("IdentityProvider %s already has the prefix %q; create this one again with a prefix of its own", older.Name, older.Spec.Prefix)
			}
		}
		if clashes[provider.Name] == "" && isLive(provider) {
			inForce = append(inForce, provider)
		}
	}
	return inForce, clashes
}

// SharedGrant returns the most that a server lets another namespace grant, if it is shared with it.
func SharedGrant(server *v1alpha1.McpServer, namespace string, namespaceLabels map[string]string) (v1alpha1.Grant, bool) {
	var sum v1alpha1.Grant
	shared := false
	for i := range server.Spec.SharedWith {
		share := &server.Spec.SharedWith[i]
		if slices.Contains(share.Namespaces, namespace) || selects(share.NamespaceSelector, namespaceLabels) {
			sum, shared = addGrants(sum, share.Grant), true
		}
	}
	return sum, shared
}

// selects matches nothing for a selector that is absent, empty or invalid, or a namespace that is unknown.
func selects(selector *metav1.LabelSelector, namespaceLabels map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && !parsed.Empty() && namespaceLabels != nil && parsed.Matches(labels.Set(namespaceLabels))
}

// GrantOn adds up the entries, of an object in namespace, that name the server.
func GrantOn(server names.Server, entries []v1alpha1.ServerAccess, namespace string) (v1alpha1.Grant, bool) {
	var sum v1alpha1.Grant
	named := false
	for i := range entries {
		if inNamespace, name := Target(&entries[i], namespace); inNamespace == server.Namespace && name == server.Name {
			sum, named = addGrants(sum, entries[i].Grant), true
		}
	}
	return sum, named
}

func addGrants(a, b v1alpha1.Grant) v1alpha1.Grant {
	return v1alpha1.Grant{
		Tools:     append(a.Tools, b.Tools...),
		Resources: append(a.Resources, b.Resources...),
		Prompts:   append(a.Prompts, b.Prompts...),
	}
}
