package chart_test

import "testing"

func TestAlertRules(t *testing.T) {
	t.Parallel()
	output(t, "promtool", "check", "rules", "--lint=all", "--lint-fatal", chartDir+"files/alerts.yaml")
	output(t, "promtool", "test", "rules", "testdata/alerts_test.yaml")
}
