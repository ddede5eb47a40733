package consent

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"

	"golang.org/x/oauth2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/seal"
)

// flow is one browser's progress. It lives sealed in a cookie, so any replica can take the next step
// and no other browser can.
type flow struct {
	invitation
	// SignedIn is set once the person has proved to be the invitation's.
	SignedIn    bool   `json:"signedIn,omitempty"`
	DisplayName string `json:"name,omitempty"`
	// Binding is the digest of what the person is shown, and so agrees to.
	Binding  string `json:"binding,omitempty"`
	State    string `json:"state"`
	Verifier string `json:"verifier"`
	Nonce    string `json:"nonce,omitempty"`
}

// slot names the flow's cookie, so that one browser can connect several servers at once.
func (f *flow) slot() string { return brokerwire.Digest(names.Qualified(f.Namespace, f.Server))[:10] }

// beginStep makes new secrets for a trip to the identity provider or the third party.
func (f *flow) beginStep() {
	f.State, f.Verifier = f.slot()+"."+rand.Text(), oauth2.GenerateVerifier()
	f.extend()
}

func (p *pages) flows() seal.Box[flow] {
	return seal.Box[flow]{Secret: p.SealSecret, Purpose: "consent-flow"}
}

func (p *pages) cookie(slot string) *http.Cookie {
	// Lax, since the browser comes back from other sites. Secure is set wherever the origin allows it.
	cookie := &http.Cookie{Name: "chokepoint-consent-" + slot, Path: Prefix, HttpOnly: true, SameSite: http.SameSiteLaxMode} //nolint:gosec // See above.
	if strings.HasPrefix(p.Origin, "https://") {
		// The prefix keeps a neighbouring subdomain from planting its own flow in this browser.
		cookie.Name, cookie.Path, cookie.Secure = "__Host-"+cookie.Name, "/", true
	}
	return cookie
}

func (p *pages) keep(v *visit) error {
	sealed, err := p.flows().Seal(v.flow)
	if err != nil {
		return err
	}
	cookie := p.cookie(v.flow.slot()) //nolint:gosec // Its attributes are set there.
	cookie.Value, cookie.MaxAge = sealed, int(lifetime.Seconds())
	http.SetCookie(v.w, cookie)
	return nil
}

func (p *pages) forget(v *visit) {
	cookie := p.cookie(v.flow.slot()) //nolint:gosec // Its attributes are set there.
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
}

// resume finds the flow that this browser began, at the step and with the state that the request needs.
func (p *pages) resume(v *visit, signedIn bool) error {
	state := v.r.URL.Query().Get("state")
	slot, _, _ := strings.Cut(state, ".")
	if cookie, err := v.r.Cookie(p.cookie(slot).Name); err == nil {
		f, err := p.flows().Open(cookie.Value)
		if err == nil && !f.expired() && f.SignedIn == signedIn && subtle.ConstantTimeCompare([]byte(f.State), []byte(state)) == 1 {
			v.flow = f
			return p.findTarget(v)
		}
	}
	return refusal.New(v1alpha1.ReasonConsentLinkInvalid, "A consent page was opened by a browser that did not begin this step, or too late.").
		WithFix("Open a new link, and finish in the same browser with cookies allowed.")
}
