package telemetry

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collector posts spans by OTLP over HTTP. OpenTelemetry's own client links all of gRPC, which
// would add a third to the memory of every idle proxy.
type collector struct {
	url    string
	header http.Header
}

// collectorFromEnvironment returns nil if no endpoint is set.
func collectorFromEnvironment() *collector {
	endpoint := os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")
	if endpoint == "" {
		return nil
	}
	c := &collector{strings.TrimSuffix(endpoint, "/") + "/v1/traces", http.Header{"Content-Type": {"application/x-protobuf"}}}
	for pair := range strings.SplitSeq(os.Getenv("OTEL_EXPORTER_OTLP_HEADERS"), ",") {
		name, value, found := strings.Cut(pair, "=")
		if value, err := url.PathUnescape(value); found && err == nil {
			c.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return c
}

func (*collector) Start(context.Context) error { return nil }
func (*collector) Stop(context.Context) error  { return nil }

func (c *collector) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	// TracesData has the same encoding as OTLP's export request.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the trace collector answers %d", response.StatusCode)
	}
	return nil
}
