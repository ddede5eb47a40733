package controlplane_test

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/internal/controlplane"
)

func TestStopEndsBothPrograms(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), t.TempDir(), nil, io.Discard)
	require.NoError(t, err)
	require.NoError(t, plane.Stop())
	for _, address := range []string{plane.ControlPlane.APIServer.HostPort(), plane.ControlPlane.Etcd.URL.Host} {
		_, err := net.Dial("tcp", address)
		require.Error(t, err, address)
	}
}

func TestStartGivesUpWhenCancelled(t *testing.T) {
	_, err := controlplane.Programs(t.Context(), io.Discard)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = controlplane.Start(ctx, t.TempDir(), nil, io.Discard)
	require.Error(t, err)
}

func TestAssetsWithoutProgramsAreRefused(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	_, err := controlplane.Programs(t.Context(), io.Discard)
	require.ErrorContains(t, err, "KUBEBUILDER_ASSETS must name a directory that holds kube-apiserver and etcd")
}
