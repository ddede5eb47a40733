package controllers

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// maxSettingsBytes leaves at least half of the Secret to the policy.
const maxSettingsBytes = proxyconfig.MaxSecretBytes / 2

// proxySettings returns the policy Secret's data, but for the policy. Once a policy is stored, nothing
// here may keep a narrower one from replacing it: what cannot be had now is carried over, or marked
// unavailable, and noted in facts as a flaw.
func (o *operator) proxySettings(ctx context.Context, server *v1alpha1.McpServer, stored map[string][]byte, facts *policyFacts) (map[string][]byte, error) {
	settings, err := proxyconfig.ParseSettings(stored[proxyconfig.SettingsKey])
	if err != nil {
		settings = &proxyconfig.Settings{}
	}
	signingKeys, signingErr := o.signingKeys(ctx)
	if signingErr == nil {
		settings.Trust.Keys = signingKeys.Public()
	}
	ownKeys, ownErr := o.serverKeys(ctx, server)
	if ownErr != nil {
		ownKeys = stored[proxyconfig.KeysKey]
	}
	if err := cmp.Or(signingErr, ownErr); err != nil {
		if stored == nil {
			return nil, err
		}
		facts.flaw = cmp.Or(problemIn(err), waiting(reasonProgressing, "Waiting to read or write the keys")).polled()
	}
	for _, key := range settings.Trust.Keys.Keys {
		facts.trustedKeys = append(facts.trustedKeys, key.KeyID)
	}
	if set, err := token.ParseKeySet(ownKeys); err == nil {
		for _, key := range set.Keys {
			facts.proxyKeys = append(facts.proxyKeys, token.FormatPublicKey(key.Key))
		}
	}

	settings.Trust.Origin, settings.TokenService.URL = o.config.origin(), o.config.tokenServiceURL()
	if authority, err := o.privateCA(ctx); err == nil {
		settings.TokenService.CABundle = string(authority)
	}
	var document []byte
	if settings.Upstream, err = o.upstream(ctx, server); err == nil {
		document, err = settings.Marshal()
	}
	if err == nil && len(document) > maxSettingsBytes {
		err = waiting(reasonSecretUnusable, "The headers, secrets and CA bundle add up to more than %d KiB", maxSettingsBytes>>10)
	}
	if err != nil {
		facts.flaw = cmp.Or(facts.flaw, problemIn(err), waiting(reasonSecretUnusable, "%v", err).polled())
		settings.Upstream = proxyconfig.Upstream{URL: server.Spec.URL, Credential: server.Spec.Credential, Unavailable: err.Error()}
		if document, err = settings.Marshal(); err != nil {
			document = nil // A proxy with no settings refuses everything.
		}
	}
	return map[string][]byte{proxyconfig.SettingsKey: document, proxyconfig.KeysKey: ownKeys}, nil
}

func (o *operator) upstream(ctx context.Context, server *v1alpha1.McpServer) (upstream proxyconfig.Upstream, err error) {
	spec := &server.Spec
	upstream = proxyconfig.Upstream{URL: spec.URL, Credential: spec.Credential}
	if spec.TLS != nil {
		upstream.CABundle = spec.TLS.CABundle
	}
	if spec.Timeout != nil {
		upstream.TimeoutMillis = max(1, spec.Timeout.Milliseconds())
	}
	if reference := spec.Credential.SecretKeyRef; reference != nil {
		if upstream.Secret, err = o.secretLine(ctx, server.Namespace, reference, maxCredentialBytes); err != nil {
			return upstream, err
		}
	}
	for _, header := range spec.Headers {
		if header.SecretKeyRef != nil {
			if header.Value, err = o.secretLine(ctx, server.Namespace, header.SecretKeyRef, maxCredentialBytes); err != nil {
				return upstream, err
			}
		}
		upstream.Headers = append(upstream.Headers, proxyconfig.Header{Name: header.Name, Value: header.Value})
	}
	return upstream, nil
}

// serverKeys returns the server's own token.KeySet, which it makes once.
func (o *operator) serverKeys(ctx context.Context, server *v1alpha1.McpServer) ([]byte, error) {
	want := &corev1.Secret{ObjectMeta: proxyMeta(client.ObjectKeyFromObject(server), names.ProxyKeySecret(server.Name))}
	have, err := o.findKeySecret(ctx, want, server)
	if err != nil {
		return nil, err
	}
	var set *token.KeySet
	if have == nil {
		set = token.NewKeySet(time.Now())
	} else if err := checkOurs(have, want); err != nil {
		return nil, err
	} else if set, err = token.ParseKeySet(have.Data[token.KeySetFile]); err != nil {
		return nil, unreadableKeys(have, err)
	}
	want.Data = map[string][]byte{token.KeySetFile: set.Marshal()}
	return want.Data[token.KeySetFile], o.saveKeySecret(ctx, have, want, server)
}

func unreadableKeys(secret *corev1.Secret, cause error) *problem {
	return stalled(reasonKeysUnreadable, "%s cannot be read (%v): restore it, or delete it to get new keys", describe(secret), cause).polled()
}
