package doctor

import (
	"context"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/config/crd"
	"github.com/chokepoint-operator/chokepoint/internal/agentclient"
	"github.com/chokepoint-operator/chokepoint/internal/cluster"
	"github.com/chokepoint-operator/chokepoint/internal/inventory"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// shownFaults is how many objects of one kind a report names.
const shownFaults = 5

// Install checks the installation whose own workloads are in systemNamespace.
func (r *Report) Install(ctx context.Context, c *cluster.Client, systemNamespace string, web *http.Client) {
	if !r.kinds(c) {
		return
	}
	r.workloads(ctx, c, systemNamespace)
	inv, err := c.Load(ctx, c.ProvidersIfReadable(), c.Servers(cluster.Everywhere), c.Agents(cluster.Everywhere))
	switch {
	case r.unread("objects", err):
		return
	case inv.ProvidersUnknown:
		r.Add(Skipped, "IdentityProviders", "you lack the permission to list them")
	case len(inv.Providers) == 0:
		r.Add(Warning, "IdentityProviders", "there is none, so no person can get a token")
	default:
		readiness(r, "IdentityProviders", inv.Providers)
	}
	readiness(r, "McpServers", inv.Servers)
	readiness(r, "ToolReviews", inv.Reviews)
	readiness(r, "Agents", inv.Agents)
	readiness(r, "Delegations", inv.Delegations)
	for _, server := range inv.Servers {
		if origin, _, found := strings.Cut(server.Status.URL, names.MCPPrefix); found {
			r.origin(ctx, &agentclient.Client{Key: &token.KeyFile{TokenEndpoint: origin + names.TokenPath}, HTTP: web}, Warning)
			break
		}
	}
}

// unread reports an error, if there is one.
func (r *Report) unread(check string, err error) bool {
	if apierrors.IsForbidden(err) {
		r.Add(Skipped, check, "%s", cluster.Explain(err))
	} else if err != nil {
		r.Add(Failed, check, "%s", cluster.Explain(err))
	}
	return err != nil
}

func (r *Report) kinds(c *cluster.Client) bool {
	definitions, err := crd.All()
	if r.unread("API", err) {
		return false
	}
	for _, definition := range definitions {
		_, err := c.RESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind(definition.Spec.Names.Kind).GroupKind(), v1alpha1.GroupVersion.Version)
		if meta.IsNoMatchError(err) {
			r.Add(Failed, "API", "%s does not serve %s: install the chart, with its CRDs", c.Config.Host, definition.Name)
			return false
		}
		if r.unread("API", err) {
			return false
		}
	}
	r.Add(OK, "API", "%s serves all %d kinds", c.Config.Host, len(definitions))
	return true
}

func (r *Report) workloads(ctx context.Context, c *cluster.Client, namespace string) {
	var deployments appsv1.DeploymentList
	if r.unread("workloads", c.List(ctx, &deployments, client.InNamespace(namespace), client.MatchingLabels{"app.kubernetes.io/name": "chokepoint"})) {
		return
	}
	hasTokenService := false
	for _, deployment := range deployments.Items {
		component, outcome, advice := deployment.Labels[names.ComponentLabel], OK, ""
		if component == names.ComponentProxy {
			continue
		}
		hasTokenService = hasTokenService || deployment.Name == names.TokenService
		available, wanted := deployment.Status.AvailableReplicas, *deployment.Spec.Replicas
		if available < wanted || available == 0 {
			outcome, advice = Warning, "; see: kubectl describe deployment "+deployment.Name+" -n "+namespace
		}
		if available == 0 {
			outcome = Failed
		}
		r.Add(outcome, component, "%d of %d replicas are available%s", available, wanted, advice)
	}
	if !hasTokenService {
		r.Add(Failed, names.ComponentTokenService, "the namespace %s has no Deployment %s: read the operator's log, or give --system-namespace", namespace, names.TokenService)
	}
}

func readiness[T client.Object](r *Report, kind string, objects []T) {
	faults := 0
	for _, object := range objects {
		if ready, message := inventory.Ready(object); !ready {
			if faults++; faults <= shownFaults {
				r.Add(Failed, kind, "%s: %s", strings.TrimPrefix(inventory.ID(object), "/"), message)
			}
		}
	}
	if faults > shownFaults {
		r.Add(Failed, kind, "%d more are not ready; see: chokepoint status -A --all", faults-shownFaults)
	} else if faults == 0 {
		r.Add(OK, kind, "%d ready", len(objects))
	}
}
