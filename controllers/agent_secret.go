package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

func agentKeySecret(agent types.NamespacedName) *corev1.Secret {
	key := types.NamespacedName{Namespace: agent.Namespace, Name: names.AgentKeySecret(agent.Name)}
	return &corev1.Secret{ObjectMeta: childMeta(key, componentAgentKey, agent.Name), Data: map[string][]byte{}}
}

// keepAgentKey keeps the key Secret. Even when it fails, it returns the generated keys to accept, so
// that a Secret which is gone revokes them whatever else goes wrong. settled is true if the policies
// hold the Agent as it is.
func (o *operator) keepAgentKey(ctx context.Context, agent *v1alpha1.Agent, settled bool) (keys []v1alpha1.AcceptedKey, next time.Time, err error) {
	want := agentKeySecret(client.ObjectKeyFromObject(agent))
	if !policy.GeneratesKey(agent) {
		return nil, next, o.remove(ctx, want)
	}
	have, err := o.findKeySecret(ctx, want, agent)
	if err != nil {
		if problemIn(err) == nil {
			keys = slices.DeleteFunc(slices.Clone(agent.Status.Keys), func(key v1alpha1.AcceptedKey) bool { return !key.Generated })
		}
		return keys, next, err
	}

	var ring *keyring
	if have == nil {
		ring = newKeyring(agent, token.NewKey(), time.Now())
	} else {
		if ring, err = readKeyring(agent, have); err != nil {
			return nil, next, cmp.Or(checkOurs(have, want), error(unreadableKeys(have, err)))
		}
		if err := checkOurs(have, want); err != nil && !isKeyFileOf(agent, have) {
			return nil, next, err
		}
		keys = ring.accepted(agent)
	}
	current := ring.current.KeyID
	next = ring.advance(agent, time.Now(), func(kid string) bool { return settled && hasKey(agent.Status.Keys, kid) })
	ring.write(want, names.AgentKeyFile(agent.Name), o.keyFile(agent))

	authority, authorityErr := o.privateCA(ctx)
	if authorityErr != nil && have != nil && len(have.Data[caKey]) > 0 {
		authority, authorityErr = have.Data[caKey], nil
	}
	if len(authority) > 0 {
		want.Data[caKey] = authority
	}
	if err := o.saveKeySecret(ctx, have, want, agent); err != nil {
		return keys, next, err
	}
	if ring.current.KeyID != current {
		o.recorder.Eventf(agent, nil, corev1.EventTypeNormal, "KeyRotated", "RotateKey", "The key file now holds the key %s", ring.current.KeyID)
	}
	return ring.accepted(agent), next, authorityErr
}

// isKeyFileOf knows the Agent's Secret again after a restore that kept only its data.
func isKeyFileOf(agent *v1alpha1.Agent, secret *corev1.Secret) bool {
	file, err := token.ParseKeyFile(secret.Data[names.AgentKeyFile(agent.Name)])
	others := len(secret.Data) - 1
	if _, found := secret.Data[caKey]; found {
		others--
	}
	return err == nil && others == 0 && len(secret.OwnerReferences) == 0 &&
		file.ClientID == names.Qualified(agent.Namespace, agent.Name) && file.KID == token.Thumbprint(file.PrivateKey)
}

func (o *operator) keyFile(agent *v1alpha1.Agent) token.KeyFile {
	file := token.KeyFile{
		ClientID:      names.Qualified(agent.Namespace, agent.Name),
		TokenEndpoint: o.config.origin() + names.TokenPath,
		Servers:       map[string]string{},
	}
	for _, server := range o.agentServers(agent) {
		file.Servers[names.Qualified(server.Namespace, server.Name)] = server.URL
	}
	return file
}

// agentServers does not ask whether they exist, so the key file is the same in any order of applying.
func (o *operator) agentServers(agent *v1alpha1.Agent) (servers []v1alpha1.AgentServer) {
	for _, key := range serversNamedBy(agent) {
		id := names.Server{Namespace: key.Namespace, Environment: policy.Environment(agent.Spec.Environment), Name: key.Name}
		servers = append(servers, v1alpha1.AgentServer{Name: key.Name, Namespace: key.Namespace, URL: id.URL(o.config.origin())})
	}
	return servers
}

func hasKey(keys []v1alpha1.AcceptedKey, kid string) bool {
	return slices.ContainsFunc(keys, func(key v1alpha1.AcceptedKey) bool { return key.Generated && key.KID == kid })
}
