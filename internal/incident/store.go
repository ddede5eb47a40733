package incident

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/kube"
)

// Store saves an Incident. If it was saved before, only its count and time have changed.
type Store func(ctx context.Context, incident *v1alpha1.Incident, savedBefore bool) error

// NewStore saves Incidents to the API server. It needs the verbs create and patch.
func NewStore(config *rest.Config) (Store, error) {
	client, err := kube.IncidentClient(config)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, incident *v1alpha1.Incident, savedBefore bool) error {
		if savedBefore {
			patch, err := json.Marshal(map[string]any{"spec": map[string]any{"count": incident.Spec.Count, "lastSeen": incident.Spec.LastSeen}})
			if err != nil {
				return err
			}
			err = client.Patch(types.MergePatchType).Namespace(incident.Namespace).Resource("incidents").Name(incident.Name).Body(patch).Do(ctx).Error()
			if !apierrors.IsNotFound(err) {
				return err
			}
		}
		err := client.Post().Namespace(incident.Namespace).Resource("incidents").Body(incident).Do(ctx).Error()
		if apierrors.IsAlreadyExists(err) {
			return nil // An earlier attempt got through, though its answer did not.
		}
		return err
	}, nil
}
