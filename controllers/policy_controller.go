package controllers

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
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
	return newController(mgr, "policy", 4).
		Watches(&v1alpha1.McpServer{}, when(itself), unless(sameInput)).
		Watches(&v1alpha1.Agent{}, when(serversOfAgent), unless(sameInput)).
		Watches(&v1alpha1.Delegation{}, when(o.serversOfDelegation), unless(sameInput)).
		Watches(&v1alpha1.ToolReview{}, when(serverOfReview), unless(sameInput)).
		Watches(&v1alpha1.IdentityProvider{}, when(o.everyServer), unless(sameInput)).
		Watches(namespaceMetadata(), when(o.serversDepending(onNamespaceLabels)), unless(sameLabels)).
		Watches(&corev1.Secret{}, when(o.ownerOf(names.ComponentProxy)), unless(o.isEcho)).
		Watches(&corev1.Secret{}, enqueue(only(o.systemKey(names.SigningKeysSecret), o.everyServer))).
		Watches(&corev1.Secret{}, enqueue(only(o.systemKey(tokenServiceTLSSecret), o.everyServer))).
		WatchesRawSource(source.Kind[client.Object](o.credentials, &corev1.Secret{}, enqueue(o.serversUsingSecret))).
		Complete(step(o.reconcilePolicy))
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
	agent, err := get[v1alpha1.Agent](ctx, o.client, sibling(delegation, delegation.(*v1alpha1.Delegation).Spec.Agent))
	if agent == nil {
		return nil, err
	}
	return serversNamedBy(agent), nil
}

func serverOfReview(_ context.Context, review client.Object) ([]types.NamespacedName, error) {
	return []types.NamespacedName{sibling(review, review.(*v1alpha1.ToolReview).Spec.Server)}, nil
}

func (o *operator) reconcilePolicy(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	server, err := lookUp[v1alpha1.McpServer](ctx, o, key)
	if err != nil {
		return time.Time{}, err
	}
	if server == nil {
		return time.Time{}, o.removePolicy(ctx, key)
	}
	written, err := o.writePolicy(ctx, server)
	switch {
	case err == nil:
		o.ledger.record(key, written)
		if written.flaw != nil {
			err = written.flaw
		}
	case !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err):
		o.ledger.recordFailure(key, cmp.Or(problemIn(err), waiting(reasonPolicyNotWritten, "The policy cannot be written: see the operator's log")))
	}
	return time.Time{}, err
}

func (o *operator) removePolicy(ctx context.Context, key types.NamespacedName) error {
	if !o.config.watches(key.Namespace) {
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: proxyMeta(key, names.PolicySecret(key.Name))}
	if err := o.remove(ctx, secret); err != nil {
		return err
	}
	o.sentPolicies.Delete(client.ObjectKeyFromObject(secret))
	o.encoders.Delete(key)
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
	// One server's policy is never written by two workers at once.
	encoder, _ := o.encoders.LoadOrStore(client.ObjectKeyFromObject(server), new(policy.Encoder))
	encoded := encoder.(*policy.Encoder).Encode(compiled, proxyconfig.MaxSecretBytes-len(want.Data[proxyconfig.SettingsKey])-len(want.Data[proxyconfig.KeysKey]))
	want.Data[proxyconfig.PolicyKey] = encoded.Data
	o.sentPolicies.Store(client.ObjectKeyFromObject(want), want.Data)
	if err := o.saveDerivedSecret(ctx, have, want); err != nil {
		return nil, err
	}
	written.revision, written.dropped, written.reviews = encoded.Revision, encoded.Dropped, compiled.Reviews
	written.inputs, written.at, written.took = byUID(inputs), time.Now(), time.Since(started)
	if !bytes.Equal(stored[proxyconfig.PolicyKey], encoded.Data) {
		previous := o.ledger.policyOf(client.ObjectKeyFromObject(server))
		log.FromContext(ctx).Info("Policy changed", "server", compiled.Server.String(), "revision", written.revision,
			"previousRevision", previous.revision, "changed", changedInputs(previous, written), "agentsLeftOut", len(written.dropped))
	}
	return written, nil
}

func (o *operator) policyInputs(ctx context.Context, server *v1alpha1.McpServer) (inputs policy.Inputs, err error) {
	inputs = policy.Inputs{Server: server, NamespaceLabels: map[string]map[string]string{}}
	if inputs.Providers, err = o.providers(ctx); err != nil {
		return inputs, err
	}
	if inputs.Reviews, err = o.reviewsOf(ctx, server); err != nil {
		return inputs, err
	}
	if inputs.Agents, err = o.agentsOf(ctx, server); err != nil {
		return inputs, err
	}
	for _, agent := range inputs.Agents {
		delegations, err := o.delegationsOf(ctx, agent)
		if err != nil {
			return inputs, err
		}
		inputs.Delegations = append(inputs.Delegations, delegations...)
		if inputs.NamespaceLabels[agent.Namespace] == nil && selectsNamespaces(server) {
			if inputs.NamespaceLabels[agent.Namespace], err = o.namespaceLabels(ctx, agent.Namespace); err != nil {
				return inputs, err
			}
		}
	}
	return inputs, nil
}

func byUID(inputs policy.Inputs) map[types.UID]client.Object {
	objects := make(map[types.UID]client.Object, 1+len(inputs.Agents)+len(inputs.Delegations)+len(inputs.Reviews))
	objects[inputs.Server.UID] = inputs.Server
	addByUID(objects, inputs.Providers)
	addByUID(objects, inputs.Reviews)
	addByUID(objects, inputs.Agents)
	addByUID(objects, inputs.Delegations)
	return objects
}

func addByUID[P client.Object](objects map[types.UID]client.Object, more []P) {
	for _, object := range more {
		objects[object.GetUID()] = object
	}
}

// changedInputs tells the log which objects made a revision differ from the one before.
func changedInputs(was, is *writtenPolicy) string {
	var changed []string
	for _, input := range is.inputs {
		if !was.holds(input) {
			changed = append(changed, fmt.Sprintf("%s at generation %d", describe(input), input.GetGeneration()))
		}
	}
	for uid, input := range was.inputs {
		if is.inputs[uid] == nil {
			changed = append(changed, describe(input)+" removed")
		}
	}
	slices.Sort(changed)
	return listed(changed, ", ")
}
