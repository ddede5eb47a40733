package controllers

import (
	"context"
	"maps"
	"slices"
	"sort"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

const (
	incidentDeletesPerSecond = 100
	incidentPageSize         = 1000
)

// sweepIncidents deletes old Incidents until ctx ends. It lists their metadata in place of watching
// them, so a flood of refusals costs the operator no memory between sweeps.
func (o *operator) sweepIncidents(ctx context.Context) error {
	pace := rate.NewLimiter(incidentDeletesPerSecond, 1)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		incidents, err := o.listIncidents(ctx)
		for _, incident := range surplusIncidents(incidents, o.config.Incidents, time.Now()) {
			if pace.Wait(ctx) != nil {
				return
			}
			// One that cannot be deleted must not shield the others.
			if deleteErr := client.IgnoreNotFound(o.client.Delete(ctx, incident)); deleteErr != nil {
				err = deleteErr
			}
		}
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Sweeping Incidents")
		}
	}, o.config.Incidents.SweepEvery.Duration)
	return nil
}

// listIncidents returns what it could read, by namespace, along with the last error.
func (o *operator) listIncidents(ctx context.Context) (incidents map[string][]*metav1.PartialObjectMetadata, lastErr error) {
	namespaces := slices.Collect(maps.Keys(o.config.cachedNamespaces(o.config.StateNamespace)))
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	incidents = map[string][]*metav1.PartialObjectMetadata{}
	for _, namespace := range namespaces {
		for position, more := "", true; more; more = position != "" {
			var page metav1.PartialObjectMetadataList
			page.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("IncidentList"))
			if err := o.live.List(ctx, &page, client.InNamespace(namespace), client.Limit(incidentPageSize), client.Continue(position)); err != nil {
				lastErr = err
				break
			}
			for i := range page.Items {
				if item := &page.Items[i]; item.DeletionTimestamp == nil {
					incidents[item.Namespace] = append(incidents[item.Namespace], &metav1.PartialObjectMetadata{
						APIVersion: v1alpha1.GroupVersion.String(), Kind: "Incident",
						Namespace: item.Namespace, Name: item.Name, CreationTimestamp: item.CreationTimestamp,
					})
				}
			}
			position = page.Continue
		}
	}
	return incidents, lastErr
}

// surplusIncidents picks those that have expired, and the oldest beyond the caps. The overall cap
// trims the fullest namespaces first, so that a flood in one does not cost the others theirs.
func surplusIncidents(incidents map[string][]*metav1.PartialObjectMetadata, limits IncidentsConfig, now time.Time) (surplus []*metav1.PartialObjectMetadata) {
	unexpired := map[string]int{}
	for namespace, all := range incidents {
		expired := sort.Search(len(oldestFirst(all)), func(i int) bool { return now.Sub(all[i].CreationTimestamp.Time) < limits.TTL.Duration })
		unexpired[namespace] = len(all) - expired
	}
	share := sort.Search(limits.MaxPerNamespace, func(share int) bool {
		total := 0
		for _, count := range unexpired {
			total += min(count, share+1)
		}
		return total > limits.Max
	})
	for namespace, all := range incidents {
		surplus = append(surplus, all[:len(all)-min(unexpired[namespace], share)]...)
	}
	return surplus
}
