package proxy

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

func TestAnErrorEndsTheWatchAndLoadsNothing(t *testing.T) {
	const next = `{"type":"DELETED","object":{}}`
	events := jsontext.NewDecoder(strings.NewReader(
		`{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","reason":"Expired","code":410}}` + next))
	(*Proxy)(nil).follow(t.Context(), events) // Loading into no proxy would panic.
	unread, err := events.ReadValue()
	require.NoError(t, err)
	require.JSONEq(t, next, string(unread))
}
