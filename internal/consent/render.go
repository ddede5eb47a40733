package consent

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/grant"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

var (
	//go:embed pages.html
	pagesHTML string
	//go:embed pages.css
	pagesCSS string

	templates = template.Must(template.New("").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(pagesCSS) }, //nolint:gosec // Our own file.
	}).Parse(pagesHTML))
	styleDigest   = sha256.Sum256([]byte(pagesCSS))
	contentPolicy = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleDigest[:]) +
		"'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

// protect allows no script and no framing, and keeps the codes in our URLs out of caches and referrers.
func protect(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
}

func render(w http.ResponseWriter, status int, page string, shown any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = templates.ExecuteTemplate(w, page, shown) // Only writing can fail.
}

// request is what a person is asked for.
type request struct {
	Person, Agent, Server string
	// ThirdParty is where their account is, and Recipient where their token goes.
	ThirdParty, Recipient string
	Scopes                []string
	Continue              string
}

func describe(v *visit) *request {
	const maxShown = 300
	spec := &v.target.Server.Spec
	_, thirdParty, _ := strings.Cut(grant.Origin(spec.Credential.Consent.AuthorizationURL), "://")
	// Printable keeps invisible and right-to-left characters from disguising a name.
	return &request{
		Person: audit.Printable(v.flow.DisplayName, maxShown), Agent: v.flow.Agent, Server: v.line.Server,
		ThirdParty: audit.Printable(thirdParty, maxShown), Recipient: audit.Printable(grant.Origin(spec.URL), maxShown),
		Scopes: spec.Credential.Consent.Scopes,
	}
}

type failure struct{ Title, Advice, Reference string }

// explain tells a person only what they can act on. The rest is in the Incident.
func explain(cause *refusal.Refusal) (int, *failure) {
	switch {
	case cause.Reason == v1alpha1.ReasonWrongPerson:
		return http.StatusForbidden, &failure{
			Title:  "This link is for someone else",
			Advice: "If somebody sent it to you, tell your administrator. If you have several accounts, sign in with the one that you use with the agent, and open the link again.",
		}
	case cause.Reason == v1alpha1.ReasonConsentLinkInvalid:
		return http.StatusBadRequest, &failure{
			Title:  "This link no longer works",
			Advice: "Ask the agent to try again, and open the new link that it gives you. Finish in one browser, with cookies allowed.",
		}
	case cause.Reason == v1alpha1.ReasonConsentDeclined:
		return http.StatusForbidden, &failure{Title: "Access was not granted", Advice: "If you change your mind, open the link again."}
	case cause.IsOutage():
		return http.StatusServiceUnavailable, &failure{Title: "Temporarily unavailable", Advice: "Open the link again in a minute."}
	default:
		return http.StatusForbidden, &failure{Title: "Access denied", Advice: "Your administrator can find out why."}
	}
}
