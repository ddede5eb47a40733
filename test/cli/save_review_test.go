package cli_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
)

// overtaken lets another write in just ahead of its first update.
type overtaken struct {
	client.Client
	by func()
}

func (o *overtaken) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	o.by()
	o.by = func() {}
	return o.Client.Update(ctx, object, options...)
}

func TestOnlyAnotherReviewerStopsAReviewFromBeingSaved(t *testing.T) {
	const review = "kind: ToolReview\nmetadata: {name: issues}\nspec: {server: issues, tools: [{name: wipe, decision: Rejected, note: %s}]}"
	for name, test := range map[string]struct {
		meanwhile func(*shell)
		keptNote  string
	}{
		"a write that leaves the spec": {func(s *shell) {
			s.Patch("issues", &v1alpha1.ToolReview{}, `{"metadata": {"labels": {"team": "payments"}}}`)
		}, "mine"},
		"an edit": {func(s *shell) { s.Apply(review, "theirs") }, "theirs"},
		"a replacement": {func(s *shell) {
			s.Delete("issues", &v1alpha1.ToolReview{})
			s.Apply(review, "theirs")
		}, "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.Register("issues", s.NewServer("wipe").URL, "")
			s.Apply(review, "first")
			mine := s.storedReview()
			mine.Spec.Tools[0].Note = "mine"

			err := (&cluster.Client{Client: &overtaken{s.Client, func() { test.meanwhile(s) }}}).SaveReview(t.Context(), mine)

			if test.keptNote == "mine" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, "someone else has changed")
			}
			require.Equal(t, test.keptNote, s.storedReview().Spec.Tools[0].Note)
		})
	}
}
