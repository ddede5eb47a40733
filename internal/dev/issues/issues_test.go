package issues_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/dev/issues"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

func TestSampleReviewApprovesWhatTheServerOffers(t *testing.T) {
	clientEnd, serverEnd := mcp.NewInMemoryTransports()
	_, err := issues.NewServer().Connect(t.Context(), serverEnd, nil)
	require.NoError(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), clientEnd, nil)
	require.NoError(t, err)
	defer session.Close()
	offered := map[string]string{}
	for tool, err := range session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		definition, err := json.Marshal(tool)
		require.NoError(t, err)
		parsed, err := tooldef.Parse(definition)
		require.NoError(t, err)
		offered[parsed.Name] = parsed.Digest
	}

	data, err := os.ReadFile("../../../config/samples/toolreview.yaml")
	require.NoError(t, err)
	var review v1alpha1.ToolReview
	require.NoError(t, yaml.UnmarshalStrict(data, &review))
	require.NotEmpty(t, review.Spec.Tools)
	for _, tool := range review.Spec.Tools {
		require.Contains(t, offered, tool.Name)
		if tool.Decision == v1alpha1.DecisionApproved {
			require.Equal(t, offered[tool.Name], tool.Digest, tool.Name)
		}
	}
}

func TestCallersWithoutASignedTokenAreRefused(t *testing.T) {
	request, response := httptest.NewRequest(http.MethodPost, "/mcp", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer made-up")
	issues.Handler(t.Context(), v1alpha1.UpstreamToken{}).ServeHTTP(response, request)
	require.Equal(t, http.StatusUnauthorized, response.Code)
}
