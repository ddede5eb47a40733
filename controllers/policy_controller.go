package controllers

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
)

// setupPolicies gives the policy Secrets a controller of their own, so that a revocation never waits
// for a workload or a status.
func (o *operator) setupPolicies(mgr manager.Manager) error {
	when := func(a affected) handler.EventHandler { return enqueueBy(o.schedulePolicy, a) }
	notNotice := func(secret client.Object) bool { return !isNoticeSecret(secret) }
	workers := &crew{usual: 4}
	return workers.newController(mgr, "policy").
		Watches(&v1alpha1.McpServer{}, when(itself), unless(sameInput)).
		Watches(&v1alpha1.Agent{}, when(o.roster.dropping(serversOfAgent)), unless(sameInput)).
		Watches(&v1alpha1.Delegation{}, when(o.roster.dropping(o.serversOfDelegation)), unless(sameInput)).
		Watches(&v1alpha1.ToolReview{}, when(serverOfReview), unless(sameInput)).
		Watches(&v1alpha1.IdentityProvider{}, when(o.everyServer), unless(sameInput)).
		Watches(namespaceMetadata(), when(o.serversDepending(onNamespaceLabels)), unless(sameLabels)).
		Watches(&corev1.Secret{}, when(where(notNotice, o.ownerOf(names.ComponentProxy))), unless(o.isEcho)).
		Watches(&corev1.Secret{}, enqueue(only(o.systemKey(names.SigningKeysSecret), o.everyServer))).
		Watches(&corev1.Secret{}, enqueue(only(o.systemKey(tokenServiceTLSSecret), o.everyServer))).
		WatchesRawSource(source.Kind[client.Object](o.credentials, &corev1.Secret{}, enqueue(o.serversUsingSecret))).
		Complete(step(o.reconcilePolicy))
}

// saveForProxies saves a Secret that proxies watch, such that isEcho will know it.
func (o *operator) saveForProxies(ctx context.Context, have, want *corev1.Secret) (*corev1.Secret, error) {
	o.sentPolicies.Store(client.ObjectKeyFromObject(want), want.Data)
	saved, err := o.saveDerivedSecret(ctx, have, want)
	if err != nil {
		o.sentPolicies.Delete(client.ObjectKeyFromObject(want)) // If only the answer was lost, the event is news.
	}
	return saved, err
}

// isEcho knows the event of the operator's own write, which would cost a second compile. It goes by
// content, since the event may arrive before the write's answer.
func (o *operator) isEcho(before, after client.Object) bool {
	sent, found := o.sentPolicies.Load(client.ObjectKeyFromObject(after))
	if !found {
		return false
	}
	expected, is := before.(*corev1.Secret).ObjectMeta, after.(*corev1.Secret)
	expected.ResourceVersion, expected.ManagedFields = is.ResourceVersion, is.ManagedFields
	return is.Immutable == nil && equality.Semantic.DeepEqual(expected, is.ObjectMeta) &&
		maps.EqualFunc(sent.(map[string][]byte), is.Data, bytes.Equal)
}

func serversOfAgent(_ context.Context, agent client.Object) ([]types.NamespacedName, error) {
	return serversNamedBy(agent.(*v1alpha1.Agent)), nil
}

func (o *operator) serversOfDelegation(ctx context.Context, delegation client.Object) ([]types.NamespacedName, error) {
	agent, err := get[v1alpha1.Agent](ctx, o.client, agentOf(delegation))
	if agent == nil {
		return nil, err
	}
	return serversNamedBy(agent), nil
}

func serverOfReview(_ context.Context, review client.Object) ([]types.NamespacedName, error) {
	return []types.NamespacedName{sibling(review, review.(*v1alpha1.ToolReview).Spec.Server)}, nil
}

func (o *operator) reconcilePolicy(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	if !o.config.watches(key.Namespace) {
		return time.Time{}, nil
	}
	// The cache will do, though it may lack a status just written: a policy holds none of that.
	server, err := get[v1alpha1.McpServer](ctx, o.client, key)
	if err != nil {
		return time.Time{}, err
	}
	if server == nil || server.DeletionTimestamp != nil {
		return time.Time{}, o.removePolicy(ctx, key)
	}
	defer o.policyWrites.take()()
	written, err := o.writePolicy(ctx, server)
	switch {
	case err == nil:
		previous := o.ledger.policyOf(key)
		if changes := o.ledger.record(key, written); written.replaced {
			log.FromContext(ctx).Info("Policy changed", "server", key.String(), "revision", written.revision,
				"previousRevision", previous.revision, "changed", changes.String(), "agentsLeftOut", len(written.dropped))
		}
		if written.flaw != nil {
			err = written.flaw
		}
	case !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err):
		o.ledger.recordFailure(key, cmp.Or(problemIn(err), waiting(reasonPolicyNotWritten, "The policy cannot be written: see the operator's log")))
	}
	return time.Time{}, err
}

func (o *operator) removePolicy(ctx context.Context, key types.NamespacedName) error {
	for _, name := range []string{names.PolicySecret(key.Name), names.NoticeSecret(key.Name)} {
		secret := &corev1.Secret{ObjectMeta: proxyMeta(key, name)}
		if err := o.remove(ctx, secret); err != nil {
			return err
		}
		o.written.forget(secret)
		o.sentPolicies.Delete(client.ObjectKeyFromObject(secret))
	}
	o.roster.dropServers(key)
	o.ledger.record(key, nil)
	return o.dropKeySecret(ctx, &corev1.Secret{ObjectMeta: proxyMeta(key, names.ProxyKeySecret(key.Name))}, key, &v1alpha1.McpServer{})
}

func (o *operator) writePolicy(ctx context.Context, server *v1alpha1.McpServer) (*writtenPolicy, error) {
	started := time.Now()
	want := &corev1.Secret{ObjectMeta: ownedProxyMeta(server, names.PolicySecret(server.Name))}
	have, err := o.findSecret(ctx, want)
	if err != nil {
		return nil, err
	}
	var stored map[string][]byte
	if have != nil {
		if err := checkOurs(have, want); err != nil {
			return nil, err
		}
		stored = have.Data
	}
	written := &writtenPolicy{}
	if want.Data, err = o.proxySettings(ctx, server, stored, &written.policyFacts); err != nil {
		return nil, err
	}
	inputs, err := o.policyInputs(ctx, server)
	if err != nil {
		return nil, err
	}
	compiled := policy.Compile(inputs)
	encoded := policy.Encode(compiled, proxyconfig.MaxSecretBytes-len(want.Data[proxyconfig.SettingsKey])-len(want.Data[proxyconfig.KeysKey]))
	want.Data[proxyconfig.PolicyKey] = encoded.Data
	saved, err := o.saveForProxies(ctx, have, want)
	if err != nil {
		return nil, err
	}
	written.version, written.size = saved.ResourceVersion, len(encoded.Data)
	written.revision, written.dropped, written.reviews = encoded.Revision, encoded.Dropped, compiled.Reviews
	written.inputs, written.at, written.took = inputs, time.Now(), time.Since(started)
	written.replaced = !bytes.Equal(stored[proxyconfig.PolicyKey], encoded.Data)
	return written, nil
}
