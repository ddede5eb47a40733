package policy

import (
	"fmt"
	"slices"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/tooldef"
)

// Reviews is the sum of a server's ToolReviews.
type Reviews struct {
	// Approved holds the approved digests of each tool.
	Approved map[string][]string `json:"approved,omitempty"`
	// Rejected names, for each rejected tool, a ToolReview that rejects it.
	Rejected map[string]string `json:"rejected,omitempty"`
	// Instructions holds the approved digests of the server's instructions.
	Instructions []string `json:"instructions,omitempty"`
}

// CompileReviews adds up those reviews that are of the server.
func CompileReviews(server *v1alpha1.McpServer, reviews []*v1alpha1.ToolReview) Reviews {
	sum := Reviews{Approved: map[string][]string{}, Rejected: map[string]string{}}
	for _, review := range reviews {
		if review.Namespace != server.Namespace || review.Spec.Server != server.Name {
			continue
		}
		for i := range review.Spec.Tools {
			tool := &review.Spec.Tools[i]
			if tool.Decision != v1alpha1.DecisionApproved {
				if other, ok := sum.Rejected[tool.Name]; !ok || review.Name < other {
					sum.Rejected[tool.Name] = review.Name
				}
			} else if isLive(review) && tool.Digest != "" && CheckDefinition(tool) == nil {
				sum.Approved[tool.Name] = sortedSet(append(sum.Approved[tool.Name], tool.Digest))
			}
		}
		if isLive(review) && review.Spec.InstructionsDigest != "" {
			sum.Instructions = sortedSet(append(sum.Instructions, review.Spec.InstructionsDigest))
		}
	}
	return sum
}

// CheckDefinition fails if an entry shows its readers one definition and names another.
func CheckDefinition(entry *v1alpha1.ReviewedTool) error {
	if entry.Definition == nil {
		return nil
	}
	tool, err := tooldef.Parse(entry.Definition.Raw)
	switch {
	case err != nil:
		return err
	case tool.Name != entry.Name:
		return fmt.Errorf("its definition is of the tool %q", tool.Name)
	case entry.Digest != "" && tool.Digest != entry.Digest:
		return fmt.Errorf("its definition has the digest %s, not %s", tool.Digest, entry.Digest)
	}
	return nil
}

// State says where a definition stands.
func (r *Reviews) State(name, digest string) v1alpha1.ToolState {
	if _, rejected := r.Rejected[name]; rejected {
		return v1alpha1.ToolRejected
	}
	return stateAmong(r.Approved[name], digest)
}

// InstructionsState says where a server's instructions stand.
func (r *Reviews) InstructionsState(digest string) v1alpha1.ToolState {
	return stateAmong(r.Instructions, digest)
}

func stateAmong(approved []string, digest string) v1alpha1.ToolState {
	switch {
	case slices.Contains(approved, digest):
		return v1alpha1.ToolApproved
	case len(approved) > 0:
		return v1alpha1.ToolChanged
	default:
		return v1alpha1.ToolPending
	}
}
