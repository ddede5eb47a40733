package rig

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
)

// Writes is how many requests to write the API server has had, whether or not they changed
// anything. It leaves out its own housekeeping, and Leases, which each exchange makes.
func (r *Rig) Writes() (int, error) {
	httpClient, err := rest.HTTPClientFor(r.plane.Config)
	if err != nil {
		return 0, err
	}
	text, err := read(httpClient.Get(strings.TrimSuffix(r.plane.Config.Host, "/") + "/metrics")) //nolint:bodyclose // read does.
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	total := 0
	for _, metric := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}, labels["verb"]) &&
			!slices.Contains([]string{"coordination.k8s.io", "flowcontrol.apiserver.k8s.io"}, labels["group"]) {
			total += int(metric.GetCounter().GetValue())
		}
	}
	return total, err
}

// Settle waits for a second in which the operator is idle and nothing is written, and returns Writes.
func (r *Rig) Settle(ctx context.Context) (writes int, err error) {
	const window, idle = time.Second, 10 * time.Millisecond
	var cpu time.Duration
	err = process.AwaitFor(ctx, 10*time.Minute, "the operator to rest", func() error {
		earlierWrites, earlierCPU := writes, cpu
		time.Sleep(window)
		var cpuErr, writesErr error
		cpu, cpuErr = r.Operator.CPU()
		if writes, writesErr = r.Writes(); writes != earlierWrites || cpu-earlierCPU > idle {
			return errors.New("it is busy")
		}
		return errors.Join(cpuErr, writesErr)
	})
	return writes, err
}

// PolicyVersions maps each policy Secret to its resourceVersion.
func (r *Rig) PolicyVersions(ctx context.Context, servers []Key) (map[Key]string, error) {
	versions := map[Key]string{}
	for _, server := range servers {
		secret := &metav1.PartialObjectMetadata{}
		secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
		if err := r.Client.Get(ctx, Key{Namespace: server.Namespace, Name: names.PolicySecret(server.Name)}, secret); err != nil {
			return nil, err
		}
		versions[server] = secret.ResourceVersion
	}
	return versions, nil
}
