package controllers

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
)

var (
	serverToolsMetric = prometheus.NewDesc("chokepoint_server_tools",
		"Tools that a server offers, by their state in review.", []string{"server", "state"}, nil)
	nextExpiryMetric = prometheus.NewDesc("chokepoint_delegation_next_expiry_timestamp_seconds",
		"When the next Delegation of a namespace expires.", []string{"workspace"}, nil)
	resourcesMetric = prometheus.NewDesc("chokepoint_resources",
		"Resources, by kind and by whether they are ready.", []string{"kind", "ready"}, nil)
)

// collector reads the cache at each scrape, so no series outlives its object.
type collector struct{ *operator }

func (o *operator) setupMetrics() error {
	if o.config.Metrics == nil {
		return nil
	}
	return o.config.Metrics.Register(collector{o})
}

func (collector) Describe(out chan<- *prometheus.Desc) {
	out <- serverToolsMetric
	out <- nextExpiryMetric
	out <- resourcesMetric
}

// Collect leaves out what the cache cannot list yet.
func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if providers, err := c.providers(ctx); err == nil {
		countReady(out, providers)
	}
	if agents, err := c.agents(ctx); err == nil {
		countReady(out, agents)
	}
	if reviews, err := c.reviews(ctx); err == nil {
		countReady(out, reviews)
	}
	if servers, err := c.servers(ctx); err == nil {
		countReady(out, servers)
		countTools(out, servers)
	}
	if delegations, err := c.delegations(ctx); err == nil {
		countReady(out, delegations)
		reportNextExpiries(out, delegations)
	}
}

func countReady[P client.Object](out chan<- prometheus.Metric, objects []P) {
	counts := map[bool]float64{true: 0, false: 0}
	for _, object := range objects {
		counts[meta.IsStatusConditionTrue(statusOf(object).Conditions, v1alpha1.ConditionReady)]++
	}
	var kind P
	for ready, count := range counts {
		out <- prometheus.MustNewConstMetric(resourcesMetric, prometheus.GaugeValue, count, kindOf(kind), strconv.FormatBool(ready))
	}
}

func countTools(out chan<- prometheus.Metric, servers []*v1alpha1.McpServer) {
	for _, server := range servers {
		counts := map[v1alpha1.ToolState]float64{v1alpha1.ToolApproved: 0, v1alpha1.ToolPending: 0, v1alpha1.ToolChanged: 0, v1alpha1.ToolRejected: 0}
		for _, tool := range server.Status.Tools {
			counts[tool.State]++
		}
		for state, count := range counts {
			out <- prometheus.MustNewConstMetric(serverToolsMetric, prometheus.GaugeValue, count, names.Qualified(server.Namespace, server.Name), string(state))
		}
	}
}

func reportNextExpiries(out chan<- prometheus.Metric, delegations []*v1alpha1.Delegation) {
	soonest, now := map[string]time.Time{}, time.Now()
	for _, delegation := range delegations {
		if expiry := delegation.Spec.ExpiresAt; expiry != nil && expiry.After(now) {
			soonest[delegation.Namespace] = earliest(soonest[delegation.Namespace], expiry.Time)
		}
	}
	for namespace, expiry := range soonest {
		out <- prometheus.MustNewConstMetric(nextExpiryMetric, prometheus.GaugeValue, float64(expiry.Unix()), namespace)
	}
}
