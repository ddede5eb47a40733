package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/review"
)

func TestOnlyAClearAnswerDecides(t *testing.T) {
	interview := func(typed string) (save bool, decisions []v1alpha1.ReviewDecision) {
		a := &app{root: &cobra.Command{}}
		a.root.SetIn(strings.NewReader(typed))
		a.root.SetOut(io.Discard)
		items := []*review.Item{{}, {}, {}, {}}
		save = a.interview(items, "")
		for _, item := range items {
			decisions = append(decisions, item.Decision)
		}
		return save, decisions
	}
	save, decisions := interview("\nall\ns\nA\r\nr\nq\n")
	require.True(t, save)
	require.Equal(t, []v1alpha1.ReviewDecision{"", v1alpha1.DecisionApproved, v1alpha1.DecisionRejected, ""}, decisions)

	save, _ = interview("a\n")
	require.False(t, save, "input that ends early saves nothing")
}
