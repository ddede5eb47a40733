package credentials_test

import (
	"crypto/rand"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// thirdParty behaves as GitHub's documentation says: the secret in the body, form-encoded answers,
// errors with status 200, and refresh tokens that work once. Spending one twice ends the grant.
type thirdParty struct {
	ledger
	url string

	mu sync.Mutex
	// codes hold the query of their authorization request, and refreshTokens their owner.
	codes         map[string]url.Values
	refreshTokens map[string]string
	refreshes     int
	lifetime      string
	// refreshError, if set, answers every refresh.
	refreshError string
}

func newThirdParty(t *testing.T) *thirdParty {
	p := &thirdParty{codes: map[string]url.Values{}, refreshTokens: map[string]string{}, lifetime: "28800"}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /login/oauth/authorize", p.authorize)
	mux.HandleFunc("POST /login/oauth/access_token", p.token)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p.url = onAnotherSite(server) + "/login/oauth"
	return p
}

func (p *thirdParty) authorize(w http.ResponseWriter, r *http.Request) {
	query, code := r.URL.Query(), secretMark+rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.codes[code] = query
	back := html.EscapeString(query.Get("redirect_uri") + "?state=" + url.QueryEscape(query.Get("state")))
	fmt.Fprintf(w, `<!doctype html><a id="allow" href="%[1]s&amp;code=%[2]s">Allow</a> <a id="deny" href="%[1]s&amp;error=access_denied">Deny</a> <p id="referrer">%[3]s</p>`,
		back, code, html.EscapeString(r.Referer()))
}

func (p *thirdParty) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	owner, failure := p.redeem(r)
	if failure != "" {
		fmt.Fprint(w, url.Values{"error": {failure}, "error_description": {r.Form.Encode()}}.Encode())
		return
	}
	refreshToken := secretMark + rand.Text()
	p.refreshTokens[refreshToken] = owner
	fmt.Fprint(w, url.Values{"access_token": {p.issue(owner)}, "refresh_token": {refreshToken}, "expires_in": {p.lifetime}, "token_type": {"bearer"}}.Encode())
}

// redeem names the account after the scopes that it granted.
func (p *thirdParty) redeem(r *http.Request) (owner, failure string) {
	if r.FormValue("client_id") != "app" || r.FormValue("client_secret") != clientSecret {
		return "", "incorrect_client_credentials"
	}
	if r.FormValue("grant_type") == "refresh_token" {
		if p.refreshError != "" {
			return "", p.refreshError
		}
		p.refreshes++
		owner, known := p.refreshTokens[r.FormValue("refresh_token")]
		delete(p.refreshTokens, r.FormValue("refresh_token"))
		if !known {
			clear(p.refreshTokens)
			return "", "bad_refresh_token"
		}
		return owner, ""
	}
	asked := p.codes[r.FormValue("code")]
	delete(p.codes, r.FormValue("code"))
	if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) ||
		asked.Get("code_challenge_method") != "S256" || asked.Get("redirect_uri") != r.FormValue("redirect_uri") {
		return "", "bad_verification_code"
	}
	return "account with " + asked.Get("scope"), ""
}

func (p *thirdParty) setLifetime(seconds string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lifetime = seconds
}

func (p *thirdParty) failRefreshes(code string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refreshError = code
}

func (p *thirdParty) refreshCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refreshes
}

// endGrants is the person revoking the application at the third party.
func (p *thirdParty) endGrants() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.refreshTokens)
	p.revokeAll()
}
