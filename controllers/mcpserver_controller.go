package controllers

import (
	"cmp"
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
)

func (o *operator) setupServers(mgr manager.Manager) error {
	owner := o.ownerOf(names.ComponentProxy)
	// The ledger says when a policy changes. Of a notice, the Role needs to know only whose it is.
	notPolicy := func(secret client.Object) bool {
		return secret.GetName() != names.PolicySecret(secret.GetAnnotations()[madeForAnnotation])
	}
	stillNotice := func(before, after client.Object) bool { return isNoticeSecret(before) && isNoticeSecret(after) }
	sameService := func(before, after client.Object) bool {
		return (before.(*appsv1.Deployment).Status.AvailableReplicas > 0) == (after.(*appsv1.Deployment).Status.AvailableReplicas > 0)
	}
	controller := newController(mgr, "mcpserver", 2).
		For(&v1alpha1.McpServer{}, unless(sameInput)).
		WatchesRawSource(o.ledger.wakes(&v1alpha1.McpServer{})).
		Watches(&corev1.Secret{}, enqueue(where(notPolicy, owner)), unless(stillNotice)).
		Watches(&corev1.Secret{}, enqueue(only(o.systemKey(names.BrokerSecret), o.serversDepending(onBroker)))).
		Watches(&v1alpha1.IdentityProvider{}, enqueue(o.serversDepending(onBroker)), unless(sameInput)).
		Watches(&appsv1.Deployment{}, enqueue(only(o.systemKey(names.TokenService), o.everyServer)), unless(sameService)).
		WatchesRawSource(source.Kind[client.Object](o.credentials, &corev1.Secret{}, enqueue(o.serversUsingSecret)))
	for _, kind := range workloadKinds() {
		controller.Watches(kind, enqueue(owner))
	}
	return o.watchCertificates(controller, owner).Complete(step(o.reconcileServer))
}

func (o *operator) reconcileServer(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	server, err := lookUp[v1alpha1.McpServer](ctx, o, key)
	if err != nil {
		return time.Time{}, err
	}
	if server == nil {
		return time.Time{}, o.removeProxy(ctx, key)
	}
	certificateErr := o.applyProxyCertificate(ctx, server)
	childErr := cmp.Or(o.applyProxy(ctx, server), certificateErr)
	if childErr != nil && problemIn(childErr) == nil || o.ledger.standingOf(server, server).pending {
		return time.Time{}, childErr
	}

	written := o.ledger.policyOf(key)
	notReady := cmp.Or(written.failure, problemIn(childErr), written.flaw, o.ledger.noticeFailure(key))
	if notReady == nil {
		err := o.checkCallable(ctx, server)
		if notReady = problemIn(err); err != nil && notReady == nil {
			return time.Time{}, err
		}
	}
	updated := server.DeepCopy()
	o.setAddresses(updated, written)
	details, err := o.describeServer(ctx, updated, written)
	if err != nil {
		return time.Time{}, err
	}
	setConditions(updated, notReady, details...)
	return time.Time{}, cmp.Or(o.saveStatus(ctx, server, updated), childErr)
}

// checkCallable fails until all that lies between an agent and the MCP server is up. The MCP server
// itself does not count: a sync must not hang on it.
func (o *operator) checkCallable(ctx context.Context, server *v1alpha1.McpServer) error {
	secret, err := o.consentSecret(ctx, server)
	err = cmp.Or(err,
		o.checkBrokerHas(ctx, names.ConsentClientKey(server.Namespace, server.Name), secret),
		checkServes(ctx, o.client, sibling(server, names.Proxy(server.Name))))
	if err != nil || o.config.TokenServiceURL != "" {
		return err
	}
	return checkServes(ctx, o.client, o.systemKey(names.TokenService))
}

func (o *operator) setAddresses(server *v1alpha1.McpServer, written *writtenPolicy) {
	id, origin, status := policy.ServerOf(server), o.config.origin(), &server.Status
	status.URL, status.ProxyURL, status.UpstreamToken = id.URL(origin), o.config.proxyURL(id), nil
	if written.revision != "" {
		status.PolicyRevision, status.ProxyKeys = written.revision, append([]string(nil), written.proxyKeys...)
	}
	if server.Spec.Credential.Type == v1alpha1.CredentialSignedToken {
		status.UpstreamToken = &v1alpha1.UpstreamToken{Issuer: id.UpstreamIssuer(origin), JWKSURL: id.UpstreamJWKSURL(origin), Audience: server.Spec.URL}
	}
}
