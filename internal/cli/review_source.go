package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/discovery"
	"github.com/chokepoint-operator/chokepoint/internal/manifest"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/review"
)

// offerSource is where tools come from when they are not the deployed server's.
type offerSource struct {
	url, file, tokenFile, caFile string
	headers                      []string
}

func (s *offerSource) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.url, "url", "", "list the tools at this MCP `URL`, such as that of a new build")
	flags.StringArrayVarP(&s.headers, "header", "H", nil, "with --url, send this `HEADER`, as 'Name: value'")
	flags.StringVar(&s.tokenFile, "bearer-token-file", "", "with --url, send the token in this `FILE` (- for standard input)")
	flags.StringVar(&s.caFile, "ca-file", "", "with --url, trust the certificates in this `FILE`")
	flags.StringVar(&s.file, "from-file", "", "take the tools from a tools/list reply saved in this `FILE` (- for standard input)")
	cmd.MarkFlagsMutuallyExclusive("url", "from-file")
}

// read returns nil if no source is named.
func (s *offerSource) read(ctx context.Context, stdin io.Reader) (*catalog.Catalog, error) {
	if s.url != "" {
		return s.list(ctx, stdin)
	}
	if s.file == "" {
		return nil, nil //nolint:nilnil // The deployed server's tools are meant.
	}
	data, err := manifest.ReadFile(stdin, s.file)
	if err != nil {
		return nil, err
	}
	offered, err := review.ParseList(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.file, err)
	}
	return offered, nil
}

func (s *offerSource) list(ctx context.Context, stdin io.Reader) (*catalog.Catalog, error) {
	target := proxyconfig.Upstream{URL: s.url}
	for _, header := range s.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return nil, errors.New("write each --header as 'Name: value'")
		}
		target.Headers = append(target.Headers, proxyconfig.Header{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value)})
	}
	bearer, err := readOptional(stdin, s.tokenFile)
	if err != nil {
		return nil, err
	}
	if s.tokenFile != "" {
		target.Headers = append(target.Headers, proxyconfig.Header{Name: "Authorization", Value: "Bearer " + bareToken(string(bearer))})
	}
	authorities, err := readOptional(stdin, s.caFile)
	if err != nil {
		return nil, err
	}
	target.CABundle = string(authorities)
	listing, err := discovery.List(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("listing the tools: %s", refusal.From(err, "").Message)
	}
	return &catalog.Catalog{Tools: listing.Tools, Instructions: listing.Instructions}, nil
}

func readOptional(stdin io.Reader, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	return manifest.ReadFile(stdin, path)
}

// bareToken drops what comes along when a token is copied out of a header or a JSON reply.
func bareToken(text string) string {
	return strings.TrimPrefix(strings.Trim(strings.TrimSpace(text), `"`), "Bearer ")
}
