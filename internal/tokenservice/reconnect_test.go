package tokenservice

import (
	"context"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyTheAPIServersOwnErrorsReachAnInformer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts, busy := 0, apierrors.NewTooManyRequests("busy", 1)
		_, err := untilAnswered(func(context.Context, metav1.ListOptions) (any, error) {
			if attempts++; attempts < 100 {
				return nil, syscall.ECONNREFUSED
			}
			return nil, busy
		})(t.Context(), metav1.ListOptions{})
		require.Same(t, busy, err)
		require.Equal(t, 100, attempts)
	})
}
