package rig

import (
	"context"
	"fmt"
	"log"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Writers is how many objects are written at once, which is about what a GitOps controller does.
const Writers = 8

// Create creates objects, in about the order given.
func (r *Rig) Create(ctx context.Context, objects ...client.Object) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Writers)
	for _, object := range objects {
		group.Go(func() error { return r.Client.Create(ctx, object) })
	}
	return group.Wait()
}

// Watch calls seen with each version of the objects of some kinds, until ctx ends.
func (r *Rig) Watch(ctx context.Context, seen func(client.Object), kinds ...client.Object) error {
	informers, err := cache.New(r.plane.Config, cache.Options{})
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { seen(object.(client.Object)) },
			UpdateFunc: func(_, object any) { seen(object.(client.Object)) },
		})
		if err != nil {
			return err
		}
	}
	go informers.Start(ctx) //nolint:errcheck // It fails only if started twice.
	return nil
}

// reportDeployments calls every Deployment available. A Network runs those that get calls.
func (r *Rig) reportDeployments(ctx context.Context) error {
	const status = `{"status":{"observedGeneration":%d,"replicas":%d,"updatedReplicas":%[2]d,"readyReplicas":%[2]d,"availableReplicas":%[2]d}}`
	return r.Watch(ctx, func(object client.Object) {
		deployment := object.(*appsv1.Deployment).DeepCopy()
		if deployment.Status.ObservedGeneration == deployment.Generation {
			return
		}
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, status, deployment.Generation, *deployment.Spec.Replicas))
		if err := r.Client.Status().Patch(ctx, deployment, patch); err != nil && ctx.Err() == nil {
			log.Printf("Deployment %s stays unavailable: %v", deployment.Name, err)
		}
	}, &appsv1.Deployment{})
}
