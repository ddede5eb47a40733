package proxy

import (
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/kube"
)

func TestAnErrorEndsTheWatchAndLoadsNothing(t *testing.T) {
	const next = `{"type":"DELETED","object":{}}`
	events := jsontext.NewDecoder(strings.NewReader(
		`{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","reason":"Expired","code":410}}` + next))
	secretWatch{load: func(*kube.Secret) { t.Error("something was loaded") }}.follow(events)
	unread, err := events.ReadValue()
	require.NoError(t, err)
	require.JSONEq(t, next, string(unread))
}
