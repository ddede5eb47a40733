package chart_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/test/harness"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	output(t, "promtool", "check", "rules", "--lint=all", "--lint-fatal", chartDir+"files/alerts.yaml")
	output(t, "promtool", "test", "rules", "testdata/alerts_test.yaml")
}

var (
	metricSelector = regexp.MustCompile(`(chokepoint_[a-z_]+)(\{[^}]*\})?`)
	exactMatcher   = regexp.MustCompile(`\w+="[^"]*"`)
)

// A misspelt name or label value makes an alert that never fires, and no error.
func TestEverySeriesThatIsNamedExists(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	server := e.NewServer("read")
	url := e.Register("issues", server.URL, "")
	e.Approve("issues")
	e.Grant("helper", "alice", "issues")
	e.Apply(`
kind: Delegation
metadata: {name: lapsing}
spec: {agent: helper, subjects: [{kind: User, name: bob}], expiresAt: "2999-01-01T00:00:00Z"}`)
	token := e.Exchange("helper", e.Provider.Token("alice"))
	e.Allowed(url, token, "read", nil)
	e.Call(url, token, "unknown", nil)
	server.Close()
	e.Call(url, token, "read", nil)

	request, err := http.NewRequest(http.MethodGet, e.Origin+"/metrics", nil)
	require.NoError(t, err)
	scrape := string(e.Do(request).Body)
	for _, file := range []string{chartDir + "files/alerts.yaml", chartDir + "files/dashboard.json", root + "docs/monitoring.md"} {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.True(t, json.Valid(data) || !strings.HasSuffix(file, ".json"), file)
		selectors := metricSelector.FindAllStringSubmatch(strings.ReplaceAll(string(data), `\"`, `"`), -1)
		require.NotEmpty(t, selectors, file)
		for _, selector := range selectors {
			series := regexp.MustCompile(`(?m)^`+selector[1]+`(_count)?[{ ].*`).FindAllString(scrape, -1)
			require.NotEmpty(t, series, "%s names %s", file, selector[1])
			for _, matcher := range exactMatcher.FindAllString(selector[2], -1) {
				require.Contains(t, strings.Join(series, "\n"), matcher, "%s names %s", file, selector[0])
			}
		}
	}
}
