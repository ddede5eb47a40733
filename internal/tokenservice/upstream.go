package tokenservice

import (
	"net/http"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/broker"
	"github.com/chokepoint-operator/chokepoint/internal/brokerage"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/consent"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
	"github.com/chokepoint-operator/chokepoint/internal/grant"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// mountBrokerage serves the broker and the consent pages.
func (s *Service) mountBrokerage() error {
	o, view := &s.options, clusterView{s}
	thirdParties, err := egress.HTTPClient("")
	if err != nil {
		return err
	}
	grants, err := grant.NewStore(o.Kube, o.StateNamespace, view.SealSecret, o.Log)
	if err != nil {
		return err
	}
	s.brokerage = &brokerage.Service{
		Cluster: view, Origin: o.Origin, StateNamespace: o.StateNamespace,
		People: s.identities, Grants: grants, Trail: s.trail, ThirdParties: thirdParties,
	}
	s.resources.servers.onChange(func(*v1alpha1.McpServer) { grants.Changed() })
	s.mux.Handle("POST "+brokerwire.Path, s.onceReady(broker.New(s.brokerage)))
	s.mux.Handle(consent.Prefix, s.onceReady(consent.Handler(s.brokerage)))
	return nil
}

func (s *Service) onceReady(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.Ready() {
			http.Error(w, "Chokepoint is starting. Try again in a moment.", http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// clusterView implements brokerage.Cluster. Without keys, it trusts and seals nothing.
type clusterView struct{ service *Service }

func (v clusterView) Server(namespace, name string) *v1alpha1.McpServer {
	return v.service.resources.Server(namespace, name)
}

func (v clusterView) PolicyInputs(server *v1alpha1.McpServer, clientID string) policy.Inputs {
	r := v.service.resources
	inputs := policy.Inputs{Server: server, Providers: r.providers.list()}
	if agent := r.agents.get(clientID); agent != nil {
		inputs.Members = []*policy.Member{{Agent: agent, Delegations: r.delegations.byIndex(byAgent, clientID)}}
		inputs.NamespaceLabels = map[string]map[string]string{agent.Namespace: r.NamespaceLabels(agent.Namespace)}
	}
	return inputs
}

func (v clusterView) Trust() *token.Trust {
	if keys := v.service.currentKeys(); keys != noKeys {
		return &keys.router.Trust
	}
	return &token.Trust{}
}

func (v clusterView) SealSecret() []byte {
	if keys := v.service.currentKeys(); keys != noKeys {
		return keys.set.Secret
	}
	return nil
}

func (v clusterView) ClientSecrets() map[string][]byte {
	if secret := v.service.resources.brokerSecret.get(names.Qualified(v.service.options.Namespace, names.BrokerSecret)); secret != nil {
		return secret.Data
	}
	return nil
}
