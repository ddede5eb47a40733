package controllers

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type answeringUpdates struct {
	client.Client
	answer error
}

func (a answeringUpdates) Update(context.Context, client.Object, ...client.UpdateOption) error {
	return a.answer
}

// A retry may read a cache that lacks the write, and find nothing to do.
func TestTheEventOfAWriteWhoseAnswerWasLostIsNoEcho(t *testing.T) {
	have := &corev1.Secret{ObjectMeta: proxyMeta(types.NamespacedName{Name: "issues"}, "notice"), Type: corev1.SecretTypeOpaque}
	want := have.DeepCopy()
	want.Data = map[string][]byte{"after": []byte("1")}
	for _, answer := range []error{nil, io.ErrUnexpectedEOF} {
		o := &operator{client: answeringUpdates{answer: answer}}
		_, err := o.saveForProxies(t.Context(), have, want)
		require.ErrorIs(t, err, answer)
		require.Equal(t, answer == nil, o.isEcho(have, want))
	}
}
