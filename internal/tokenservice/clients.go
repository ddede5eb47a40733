package tokenservice

import (
	"context"
	"errors"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
)

// clients reach the API groups that the token service reads. None needs discovery, so the service
// starts, and waits, while the API server is away.
type clients struct{ core, chokepoint, authentication rest.Interface }

func newClients(config *rest.Config) (*clients, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // TokenReviews have a cap of their own.
	scheme := runtime.NewScheme()
	httpClient, err := rest.HTTPClientFor(config)
	if err = errors.Join(err, clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	clientFor := func(kind schema.GroupVersionKind) rest.Interface {
		client, failure := apiutil.RESTClientForGVK(kind, false, false, config, serializer.NewCodecFactory(scheme), httpClient)
		err = errors.Join(err, failure)
		return client
	}
	made := &clients{
		core:           clientFor(corev1.SchemeGroupVersion.WithKind("Secret")),
		chokepoint:     clientFor(v1alpha1.GroupVersion.WithKind("Agent")),
		authentication: clientFor(authenticationv1.SchemeGroupVersion.WithKind("TokenReview")),
	}
	return made, err
}

func (c *clients) reviewToken(ctx context.Context, review *authenticationv1.TokenReview) error {
	return c.authentication.Post().Resource("tokenreviews").Body(review).Do(ctx).Into(review)
}
