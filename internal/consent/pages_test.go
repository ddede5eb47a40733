package consent

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerage"
)

func TestTheCookieIsHostOnlyUnderHTTPS(t *testing.T) {
	p := &pages{&brokerage.Service{Origin: "https://chokepoint.test"}}
	require.Equal(t, "__Host-chokepoint-consent-a=; Path=/; HttpOnly; Secure; SameSite=Lax", p.cookie("a").String())
}

func TestOtherPeoplesTextStaysText(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	server := &v1alpha1.McpServer{Spec: v1alpha1.McpServerSpec{URL: "https://mcp.test/mcp?key=hidden", Credential: v1alpha1.Credential{
		Consent: &v1alpha1.Consent{AuthorizationURL: "https://third.test/auth", Scopes: []string{markup}},
	}}}
	shown := describe(&visit{flow: &flow{DisplayName: markup + "\u202e"}, target: &brokerage.Target{Server: server}})
	shown.Continue = "https://third.test/auth?x=" + markup
	for _, page := range []string{"confirm", "connected"} {
		w := httptest.NewRecorder()
		render(w, http.StatusOK, page, shown)
		require.Contains(t, w.Body.String(), "&lt;script&gt;")
		require.Contains(t, w.Body.String(), "</html>")
		for _, unwanted := range []string{"<script", "\u202e", "hidden"} {
			require.NotContains(t, w.Body.String(), unwanted)
		}
	}
}
