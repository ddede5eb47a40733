package telemetry_test

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/telemetry"
)

const (
	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	traceparent = "00-" + traceID + "-00f067aa0ba902b7-01"
)

func TestWithNoCollectorTheCallersTraceIsPassedOn(t *testing.T) {
	require.Equal(t, telemetry.Span{TraceID: traceID, Traceparent: traceparent}, telemetry.StartSpan(traceparent))
	require.Zero(t, telemetry.StartSpan("not a traceparent"))
}

func TestAnExportedSpanContinuesTheCallersTrace(t *testing.T) {
	exported := make(chan string, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		exported <- string(body)
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	stop, err := telemetry.StartTracing(t.Context(), "test")
	require.NoError(t, err)

	span := telemetry.StartSpan(traceparent)
	require.Contains(t, span.Traceparent, traceID)
	require.NotEqual(t, traceparent, span.Traceparent)
	span.End(&audit.Line{Event: audit.EventCall, Tool: "list_issues", Subject: "alice"})
	stop()

	body := <-exported
	require.Contains(t, hex.EncodeToString([]byte(body)), traceID)
	require.Contains(t, body, "list_issues")
	require.NotContains(t, body, "alice")
}
