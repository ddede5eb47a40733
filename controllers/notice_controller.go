package controllers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
)

// setupNotices keeps, beside each large policy, a small Secret of the revocations that the policy
// has yet to hold. With a controller of its own, it never waits for a policy that is being written.
func (o *operator) setupNotices(mgr manager.Manager) error {
	return newController(mgr, "revocations", 2).
		Watches(&v1alpha1.McpServer{}, enqueue(itself), unless(sameInput)).
		Watches(&corev1.Secret{}, enqueue(where(isNoticeSecret, o.ownerOf(names.ComponentProxy))), unless(o.isEcho)).
		WatchesRawSource(o.ledger.wakes(&corev1.Secret{})).
		Complete(step(o.reconcileNotice))
}

func isNoticeSecret(secret client.Object) bool {
	return secret.GetName() == names.NoticeSecret(secret.GetAnnotations()[madeForAnnotation])
}

// storedNotice returns nil unless the Secret is the operator's. It asks the API server nothing.
func (o *operator) storedNotice(ctx context.Context, server types.NamespacedName) (*corev1.Secret, error) {
	have, want := &corev1.Secret{}, &corev1.Secret{ObjectMeta: proxyMeta(server, names.NoticeSecret(server.Name))}
	if err := o.getFresh(ctx, client.ObjectKeyFromObject(want), have); err != nil || checkOurs(have, want) != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return have, nil
}

func (o *operator) reconcileNotice(ctx context.Context, key types.NamespacedName) (time.Time, error) {
	// The ledger is read before the inputs. The other way round, what it gained in between would look deleted.
	written := o.ledger.policyOf(key)
	if written.version == "" {
		o.ledger.recordNoticeFailure(key, nil)
		return time.Time{}, nil // What the policy holds is unknown, so an earlier operator's notice must stay.
	}
	server, err := get[v1alpha1.McpServer](ctx, o.client, key)
	if server == nil || server.DeletionTimestamp != nil {
		return time.Time{}, err
	}
	stored, err := o.storedNotice(ctx, key)
	if err != nil {
		return time.Time{}, err
	}
	// A policy that has just become small may not yet hold all that its notice does.
	underWay := stored != nil && stored.Data[proxyconfig.NoticeRevokedKey] != nil
	if underWay || written.size >= proxyconfig.LargePolicyBytes {
		err = o.writeNotice(ctx, server, written)
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return time.Time{}, err
	}
	var failure *problem
	if err != nil {
		err = fmt.Errorf("revocations cannot go ahead of the policy: %s", err.Error()) // Whatever its kind, it is logged and retried.
		if underWay {
			failure = waiting(reasonWriteRefused, "Proxies may refuse calls by outdated revocations: %v", err)
		}
	}
	o.ledger.recordNoticeFailure(key, failure)
	return time.Time{}, err
}

func (o *operator) writeNotice(ctx context.Context, server *v1alpha1.McpServer, written *writtenPolicy) error {
	inputs, err := o.policyInputs(ctx, server)
	if err != nil {
		return err
	}
	changes := changesBetween(written.inputs, inputs)
	revocations := changes.revocations()
	data, err := noticeOf(slices.Concat(revocations.changed, revocations.removed), changes.changed, inputs)
	if err != nil {
		return err
	}
	replaced, err := o.saveNotice(ctx, server, data, written.version)
	if replaced && data[proxyconfig.NoticeRevokedKey] != nil {
		log.FromContext(ctx).Info("Revocations sent ahead of the policy", "server", client.ObjectKeyFromObject(server).String(),
			"revision", proxyconfig.NoticeRevision(data), "previousRevision", written.revision, "changed", revocations.String())
	}
	return err
}

// noticeOf grows with the changes, and not with the agents or Delegations that stay as they were.
func noticeOf(revoking, changed []client.Object, inputs policy.Inputs) (map[string][]byte, error) {
	if len(revoking) == 0 {
		return map[string][]byte{}, nil
	}
	agents, delegations, losers := sets.New[string](), sets.New[string](), sets.New[types.NamespacedName]()
	for _, object := range revoking {
		switch key := client.ObjectKeyFromObject(object).String(); object.(type) {
		case *v1alpha1.Agent:
			agents.Insert(key)
		case *v1alpha1.Delegation:
			delegations.Insert(key)
		default:
			continue
		}
		losers.Insert(agentOf(object))
	}
	newer := map[types.NamespacedName][]*v1alpha1.Delegation{}
	for _, object := range changed {
		if delegation, is := object.(*v1alpha1.Delegation); is {
			newer[agentOf(delegation)] = append(newer[agentOf(delegation)], delegation)
		}
	}
	var members []*policy.Member
	for _, member := range inputs.Members {
		if key := agentOf(member.Agent); losers.Has(key) {
			members = append(members, &policy.Member{Agent: member.Agent, Delegations: newer[key]})
		}
	}
	inputs.Members = members
	excerpt := policy.Encode(policy.Compile(inputs), proxyconfig.MaxSecretBytes)
	revoked, err := json.Marshal(policy.Revoked{Agents: sets.List(agents), Delegations: sets.List(delegations)})
	return map[string][]byte{proxyconfig.NoticeRevokedKey: revoked, proxyconfig.PolicyKey: excerpt.Data}, err
}

// saveNotice writes nothing for a newer version of the policy alone.
func (o *operator) saveNotice(ctx context.Context, server *v1alpha1.McpServer, data map[string][]byte, policyVersion string) (replaced bool, err error) {
	want := &corev1.Secret{ObjectMeta: ownedProxyMeta(server, names.NoticeSecret(server.Name)), Data: data}
	have, err := o.findSecret(ctx, want)
	if err != nil {
		return false, err
	}
	if have != nil && proxyconfig.Reached(string(have.Data[proxyconfig.NoticeAfterKey]), policyVersion) {
		data[proxyconfig.NoticeAfterKey] = have.Data[proxyconfig.NoticeAfterKey]
	}
	if replaced = data[proxyconfig.NoticeAfterKey] == nil || !maps.EqualFunc(data, have.Data, bytes.Equal); replaced {
		data[proxyconfig.NoticeAfterKey] = []byte(policyVersion)
	}
	defer o.policyWrites.take()()
	_, err = o.saveForProxies(ctx, have, want)
	return replaced && err == nil, err
}
