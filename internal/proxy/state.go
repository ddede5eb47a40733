package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/admission"
	"github.com/chokepoint-operator/chokepoint/internal/credential"
	"github.com/chokepoint-operator/chokepoint/internal/kube"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/internal/upstream"
)

// state is all that the proxy takes from one version of its Secret, and the notice in force. It never changes.
type state struct {
	engine   *policy.Engine
	revision string
	// version is the Secret's resourceVersion.
	version string
	// unusable is set if the Secret was deleted or cannot be understood. The engine then refuses all.
	unusable *refusal.Refusal
	server   names.Server
	audience string
	tokens   *admission.Tokens[credential.Memo]
	link     *link
}

// link is the proxy's relation to its server, which outlives changes of policy.
type link struct {
	config *credential.Config
	// keys is config.Keys as stored.
	keys     []byte
	upstream *upstream.Server
	binder   *binder
	offers   *offers
	stop     context.CancelFunc
}

// watchPolicy follows the policy Secret. While it cannot, the last policy stays in force.
func (p *Proxy) watchPolicy(ctx context.Context) {
	p.watch(ctx, secretWatch{
		name:    names.PolicySecret(p.options.Name),
		retry:   rewatchDelay,
		warning: "The policy cannot be watched; the last one stays in force",
		broken:  func(error) { p.stale.Set(1) },
		load:    func(secret *kube.Secret) { p.load(ctx, secret) },
	})
}

// publish puts a changed copy of the state in force.
func (p *Proxy) publish(change func(*state)) {
	p.publishing.Lock()
	defer p.publishing.Unlock()
	previous := cmp.Or(p.state.Load(), &state{})
	next := *previous
	change(&next)
	next.engine = next.engine.Heeding(p.notices.under(next.version))
	if next != *previous {
		p.state.Store(&next)
		p.open.changed()
	}
}

func (p *Proxy) load(ctx context.Context, secret *kube.Secret) {
	previous := p.state.Load()
	next, err := p.parse(secret, previous)
	if err != nil {
		p.stale.Set(1)
		if previous == nil && secret == nil {
			return
		}
		p.log.Error("The policy is unusable, so every request is refused", "error", err)
		if previous == nil {
			return
		}
		refusing := *previous
		refusing.engine, refusing.revision = policy.NewEngine(&policy.Policy{}), ""
		refusing.unusable = refusal.New(v1alpha1.ReasonPolicyUnavailable, "The proxy of McpServer %s has no usable policy: %v.", p.name, err).
			WithFix("Check that the operator is running, and is of the proxy's release: it writes the Secret %s.", names.PolicySecret(p.options.Name))
		next = &refusing
	} else {
		p.stale.Set(0)
	}
	p.publish(func(s *state) { *s = *next })
	if err == nil && len(secret.Data[proxyconfig.PolicyKey]) >= proxyconfig.LargePolicyBytes {
		p.watchedNotices.Do(func() { p.background.Go(func() { p.watchNotices(ctx) }) })
	}

	if previous == nil || previous.link != next.link {
		if previous != nil {
			previous.link.stop()
		}
		var linked context.Context
		linked, next.link.stop = context.WithCancel(ctx) //nolint:gosec // The next link's arrival cancels it.
		p.background.Go(func() { next.link.offers.discover(linked) })
	}
	if err == nil && (previous == nil || previous.revision != next.revision) {
		p.log.Info("A policy is in force", "revision", next.revision, "agents", len(next.engine.Agents))
	}
}

func (p *Proxy) decodePolicy(decoder *policy.Decoder, data map[string][]byte) (*policy.Policy, string, error) {
	compiled, revision, err := decoder.Decode(data[proxyconfig.PolicyKey])
	if err == nil && compiled.Server.String() != p.name {
		err = errors.New("it is the policy of another server")
	}
	return compiled, revision, err
}

func (p *Proxy) parse(secret *kube.Secret, previous *state) (*state, error) {
	if secret == nil {
		return nil, errors.New("it was deleted")
	}
	data := secret.Data
	compiled, revision, err := p.decodePolicy(&p.decoder, data)
	if err != nil {
		return nil, err
	}
	settings, err := proxyconfig.ParseSettings(data[proxyconfig.SettingsKey])
	if err != nil {
		return nil, err
	}
	if previous == nil {
		previous = &state{}
	}
	next := &state{
		engine: policy.NewEngine(compiled), revision: revision, version: secret.Metadata.ResourceVersion,
		server: compiled.Server, audience: compiled.Server.URL(settings.Trust.Origin),
		tokens: admission.NewTokens(settings.Trust, previous.tokens),
	}
	config := &credential.Config{Server: next.server, Origin: settings.Trust.Origin, TokenService: settings.TokenService, Upstream: settings.Upstream}
	next.link, err = p.linkFor(config, data[proxyconfig.KeysKey], previous.link)
	return next, err
}

// linkFor keeps the current link, with its connections and caches, if nothing about it has changed.
func (p *Proxy) linkFor(config *credential.Config, keys []byte, current *link) (*link, error) {
	if current != nil && bytes.Equal(keys, current.keys) {
		if config.Keys = current.config.Keys; reflect.DeepEqual(config, current.config) {
			return current, nil
		}
	}
	var err error
	if config.Keys, err = token.ParseKeySet(keys); err != nil {
		return nil, err
	}
	server := upstream.New(config)
	return &link{
		config: config, keys: keys, upstream: server,
		binder: newBinder(config.Keys.Secret),
		offers: newOffers(p, server, config.Upstream.Credential.Type.IsBrokered()),
	}, nil
}

func (p *Proxy) reviews() *policy.Reviews {
	if s := p.state.Load(); s.unusable == nil {
		return &s.engine.Reviews
	}
	return nil
}
