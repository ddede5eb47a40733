package grant

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/seal"
)

// The stored format. Every later release must read it, and derive the same names and digests.
const (
	formatVersion              = 1
	purpose       seal.Purpose = "grant"
	dataKey                    = "grant.jwe"
	secretType                 = "chokepoint.dev/grant" //nolint:gosec // A Secret's type.
)

// record is what is sealed. Its own copy of the binding is the one that counts, so a sealed value
// that is copied to another Secret is of no use there.
type record struct {
	Version int    `json:"version"`
	Binding string `json:"binding"`
	Tokens
}

// Tokens are a person's at a third party.
type Tokens struct {
	Access  string `json:"access"`
	Refresh string `json:"refresh,omitempty"`
	// RenewAt is shortly before Expiry. Both are zero if the third party gave no expiry.
	RenewAt time.Time `json:"renewAt,omitzero"`
	Expiry  time.Time `json:"expiry,omitzero"`
}

func passed(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

// Binding is who granted what to whom.
type Binding struct {
	subject, provider, server string
	scopes                    []string
	digest                    string
	// serverUID is neither stored nor part of the digest, since a restore from backup changes it.
	serverUID types.UID
}

// Bind returns a person's binding to a server, whose credential must have consent.
func Bind(provider *v1alpha1.IdentityProvider, server *v1alpha1.McpServer, subject string) Binding {
	consent := server.Spec.Credential.Consent
	b := Binding{
		subject: subject, provider: provider.Name, server: names.Qualified(server.Namespace, server.Name),
		scopes: slices.Compact(slices.Sorted(slices.Values(consent.Scopes))), serverUID: server.UID,
	}
	// The token URL is bound too, or changing it would send refresh tokens somewhere new.
	b.digest = hash(provider.Spec.Issuer, subject, b.server, Origin(server.Spec.URL), consent.TokenURL, consent.ClientID, strings.Join(b.scopes, " "))
	return b
}

// Digest changes when anything that is bound does.
func (b Binding) Digest() string { return b.digest }

func (b Binding) secretName() string { return "grant-" + hash(b.subject, b.server)[:40] }

// Origin returns a URL's scheme, host and port, with a default port left out.
func Origin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	return parsed.Scheme + "://" + strings.TrimSuffix(strings.ToLower(parsed.Host), defaultPort)
}

func hash(parts ...string) string {
	digests := sha256.New()
	for _, part := range parts {
		sum := sha256.Sum256([]byte(part))
		digests.Write(sum[:])
	}
	return hex.EncodeToString(digests.Sum(nil))
}
