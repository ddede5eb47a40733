package credentials_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/grant"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/harness"
	"github.com/chokepoint-operator/chokepoint/test/program"
)

func startChromium(t *testing.T) *rod.Browser {
	chromium := launcher.New().Bin(program.Find(t, "chromium")).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1")
	address, err := chromium.Launch()
	require.NoError(t, err)
	t.Cleanup(func() {
		chromium.Kill()
		chromium.Cleanup()
	})
	browser := rod.New().ControlURL(address).WithPanic(func(cause any) { t.Fatal(cause) })
	return browser.MustConnect()
}

// openAs opens a link in a browser profile of the person's own, and signs them in.
func openAs(browser *rod.Browser, link, name string) *rod.Page {
	page := browser.MustIncognito().MustPage(link).Timeout(2*harness.Patience).MustSetViewport(900, 620, 1, false)
	page.MustElement("#username").MustInput(name)
	page.MustElement("#password").MustInput("password")
	page.MustElement("button").MustClick()
	return page
}

// readPage waits for one of our pages. `go test -artifacts` keeps a screenshot of each.
func readPage(t *testing.T, page *rod.Page, heading string) string {
	page.MustElementR("h1", heading)
	page.MustWaitLoad()
	require.False(t, page.MustHas("script"))
	require.Equal(t, "544px", page.MustEval(`() => getComputedStyle(document.querySelector("main")).maxWidth`).Str(), "the policy lets the style sheet in")
	page.MustScreenshot(filepath.Join(t.ArtifactDir(), heading+".png"))
	return page.MustElement("main").MustText()
}

func TestConsentInABrowser(t *testing.T) {
	s := newConsentSetup(t)
	browser := startChromium(t)
	link := s.link(s.alice)

	forwarded := openAs(browser, link, "bob")
	require.NotContains(t, readPage(t, forwarded, "This link is for someone else"), "alice")
	incident := s.Incident(forwarded.MustElement("#reference").MustText())
	require.Equal(t, v1alpha1.ReasonWrongPerson, incident.Spec.Reason)
	require.Equal(t, s.provider.prefix+"bob", incident.Spec.Subject)
	require.Empty(t, s.grants())

	page := openAs(browser, link, "alice")
	shown := readPage(t, page, "Connect your account")
	for _, fact := range []string{"alice@example.com", s.Namespace + "/helper", s.Namespace + "/github", "read:org"} {
		require.Contains(t, shown, fact)
	}
	page.MustElement("#continue").MustClick()
	require.Empty(t, page.MustElement("#referrer").MustText())
	require.Empty(t, s.server.Requests())
	page.MustElement("#allow").MustClick()
	readPage(t, page, "Your account is connected")
	require.Equal(t, connectedAccount, s.whoami())
	requireNoLeak(t, s.Env)

	s.thirdParty.revokeAll()
	require.Equal(t, connectedAccount, s.whoami())
	require.Equal(t, 1, s.thirdParty.refreshCount())

	grants := s.grants()
	require.Len(t, grants, 1)
	require.Equal(t, s.provider.prefix+"alice", grants[0].Subject)
	require.NoError(t, grant.Revoke(t.Context(), s.Client, names.DefaultStateNamespace, grants[0]))
	s.link(s.alice)
}
