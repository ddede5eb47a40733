package cli_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/audit"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

// addNode registers a node whose kubelet, which the API server asks for logs, is handler.
func (s *shell) addNode(handler http.Handler) {
	kubelet := httptest.NewTLSServer(handler)
	s.t.Cleanup(kubelet.Close)
	address := kubelet.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{Name: s.Namespace}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port) //nolint:gosec // A port fits.
	require.NoError(s.t, s.Client.Create(s.t.Context(), node))
}

func (s *shell) addProxyPod(name string, restarts int32) {
	pod := &corev1.Pod{
		Namespace: s.Namespace, Name: name, Labels: map[string]string{
			names.ManagedByLabel: names.ManagedBy, names.ComponentLabel: names.ComponentProxy,
		},
		Spec: corev1.PodSpec{NodeName: s.Namespace, Containers: []corev1.Container{{Name: "mesh", Image: "mesh"}, {Name: names.ComponentProxy, Image: "proxy"}}},
	}
	require.NoError(s.t, s.Client.Create(s.t.Context(), pod))
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: names.ComponentProxy, RestartCount: restarts}}
	require.NoError(s.t, s.Client.Status().Update(s.t.Context(), pod))
}

func TestACodeIsFoundInTheLogsOfPods(t *testing.T) {
	s := newShell(t)
	const recent, beforeCrash = "recentrecent", "crashedcrash"
	logs := http.NewServeMux()
	logs.HandleFunc("/containerLogs/{namespace}/{pod}/proxy", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, `{"level":"INFO","msg":"Serving"}`)
		if r.PathValue("pod") == "broken" {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
		line := audit.Line{Time: time.Now(), Event: audit.EventCall, Decision: audit.Denied, Reason: v1alpha1.ReasonTokenInvalid, Reference: recent}
		if r.FormValue("previous") == "true" {
			line.Reference = beforeCrash
		}
		_ = json.NewEncoder(w).Encode(&line)
	})
	s.addNode(logs)
	s.addProxyPod("broken", 0)
	s.addProxyPod("restarted", 1)

	for _, code := range []string{recent, beforeCrash} {
		require.Contains(t, s.run("incident", code, "--logs").stdout, code+", from the audit log")
	}
}
