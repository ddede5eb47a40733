// Package telemetry continues the caller's trace, and exports spans if a collector is configured.
package telemetry

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/chokepoint-operator/chokepoint/internal/audit"
)

// TraceparentHeader carries a trace from one hop to the next (W3C Trace Context).
const TraceparentHeader = "traceparent"

var exporting atomic.Bool

// StartTracing exports spans by OTLP over HTTP, if OTEL_EXPORTER_OTLP_ENDPOINT is set.
// OTEL_EXPORTER_OTLP_HEADERS and the SDK's variables for sampling apply too. stop sends what is left.
func StartTracing(ctx context.Context, service string) (stop func(), err error) {
	collector := collectorFromEnvironment()
	if collector == nil {
		return func() {}, nil
	}
	exporter, err := otlptrace.New(ctx, collector)
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(exporter),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", service))),
	)
	otel.SetTracerProvider(provider)
	exporting.Store(true)
	return func() {
		exporting.Store(false)
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = provider.Shutdown(ctx) // Spans that cannot be sent now are lost.
	}, nil
}

// Span is one request's part of a trace. The zero Span is of no trace.
type Span struct {
	// TraceID is for the audit line, and Traceparent for the next hop.
	TraceID, Traceparent string

	span trace.Span
}

// StartSpan continues the trace that traceparent names, which may be empty or invalid.
func StartSpan(traceparent string) Span {
	if traceparent == "" && !exporting.Load() {
		return Span{}
	}
	var s Span
	carrier := propagation.MapCarrier{TraceparentHeader: traceparent}
	ctx := propagation.TraceContext{}.Extract(context.Background(), carrier)
	if exporting.Load() {
		ctx, s.span = otel.Tracer("chokepoint").Start(ctx, "request", trace.WithSpanKind(trace.SpanKindServer))
	}
	if current := trace.SpanContextFromContext(ctx); current.IsValid() {
		propagation.TraceContext{}.Inject(ctx, carrier)
		s.TraceID, s.Traceparent = current.TraceID().String(), carrier[TraceparentHeader]
	}
	return s
}

// End closes the span with the facts of its audit line. It leaves the person out: traces have more
// readers than audit lines do.
func (s Span) End(line *audit.Line) {
	if s.span == nil {
		return
	}
	s.span.SetName("chokepoint " + string(line.Event))
	for name, value := range map[string]string{
		"mcp.method.name": line.Method, "gen_ai.tool.name": line.Tool, "chokepoint.server": line.Server,
		"chokepoint.agent": line.Agent, "chokepoint.decision": string(line.Decision), "chokepoint.reason": string(line.Reason),
		"chokepoint.reference": line.Reference, "chokepoint.outcome": string(line.Outcome),
	} {
		if value != "" {
			s.span.SetAttributes(attribute.String(name, value))
		}
	}
	if line.Reason != "" {
		s.span.SetStatus(codes.Error, string(line.Reason))
	}
	s.span.End()
}
