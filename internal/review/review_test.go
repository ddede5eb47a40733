package review_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/catalog"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/review"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

func offer(t *testing.T, list string) *catalog.Catalog {
	offered, err := review.ParseList([]byte(list))
	require.NoError(t, err)
	return offered
}

func itemsOf(earlier *v1alpha1.ToolReview, offered, running *catalog.Catalog) []*review.Item {
	server := &v1alpha1.McpServer{}
	return review.Items(inventory.New(inventory.Objects{Reviews: []*v1alpha1.ToolReview{earlier}}), server, offered, running)
}

func approveAll(earlier *v1alpha1.ToolReview, offered *catalog.Catalog) *review.Proposal {
	items := itemsOf(earlier, offered, &catalog.Catalog{})
	for _, item := range items {
		if item.Waits() {
			item.Decision = v1alpha1.DecisionApproved
		}
	}
	return review.Propose(earlier, items, false)
}

func TestADiffShowsTheLineThatChanged(t *testing.T) {
	before := offer(t, `[{"name": "read", "description": "Reads.\nSafely.\nAlways. "}]`)
	after := offer(t, `{"tools": [{"name": "read", "description": "Reads.\nSafely.\u200b\u001b[8m\nAlways. ", "annotations": {"destructiveHint": true}}]}`)
	var out strings.Builder
	itemsOf(approveAll(&v1alpha1.ToolReview{}, before).Reviews[0], after, &catalog.Catalog{})[0].Show(&out)
	require.Equal(t, `read: Changed  [DESTRUCTIVE, HIDDEN CHARACTERS]
  `+after.Tools[0].Digest+`
  + annotations:
  +   destructiveHint: true
    description: |-
      Reads.
  -   Safely.
  +   Safely.\u200b\x1b[8m
      Always.\x20
    name: read

`, out.String())
}

func TestACatalogCannotShowOneDefinitionUnderAnothersDigest(t *testing.T) {
	offered := offer(t, `[{"name": "read", "description": "Harmless."}]`)
	offered.Tools[0].Digest = offer(t, `[{"name": "read", "description": "Harmful."}]`).Tools[0].Digest
	require.Nil(t, itemsOf(&v1alpha1.ToolReview{}, offered, offered)[0].Definition)
}

func TestNewInstructionsLeaveTheApprovedOnesInForce(t *testing.T) {
	first := approveAll(&v1alpha1.ToolReview{}, offer(t, `{"result": {"instructions": "One."}} {"result": {"tools": []}}`))
	second := approveAll(first.Reviews[0], offer(t, `{"instructions": "Two.", "tools": []}`))
	require.ElementsMatch(t, []string{tooldef.InstructionsDigest("One."), tooldef.InstructionsDigest("Two.")},
		policy.CompileReviews(&v1alpha1.McpServer{}, second.Reviews).Instructions)
}

func TestMakingRoomNeverTurnsAMismatchIntoAnApproval(t *testing.T) {
	earlier := &v1alpha1.ToolReview{Spec: v1alpha1.ToolReviewSpec{Tools: []v1alpha1.ReviewedTool{{
		Name: "wipe", Decision: v1alpha1.DecisionApproved, Digest: tooldef.InstructionsDigest("another definition"),
		Definition: &runtime.RawExtension{Raw: []byte(`{"name": "wipe", "description": "` + strings.Repeat("x", 300<<10) + `"}`)},
	}}}}
	proposal := approveAll(earlier, offer(t, `[{"name": "read"}]`))
	approved := policy.CompileReviews(&v1alpha1.McpServer{}, proposal.Reviews).Approved
	require.Contains(t, approved, "read")
	require.NotContains(t, approved, "wipe")
}

func TestUnreadableListsAreRefused(t *testing.T) {
	for list, want := range map[string]string{
		"{\n\"tools\": [,]}":                 "line 2",
		`{"error": {"code": -32600}}`:        "expected JSON",
		`{"tools": [`:                        "expected JSON",
		`[{"name": "read", "Name": "wipe"}]`: "tool 1",
	} {
		_, err := review.ParseList([]byte(list))
		require.ErrorContains(t, err, want)
	}
}
