package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/test/bench/load"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
	"github.com/chokepoint-operator/chokepoint/test/bench/rig"
	"github.com/chokepoint-operator/chokepoint/test/bench/upstream"
)

const (
	// defaultServer has the default credential, SignedToken.
	defaultServer = "forge"
	sessionServer = "session"
	consentServer = "consent"
	person        = rig.Person
)

func inWorkspace(name string) rig.Key { return rig.Key{Namespace: rig.Workspace, Name: name} }

// startWorkspace installs Chokepoint with some servers. Each has an agent of its own name, which
// may use half of its tools for anyone in rig.Group.
func (b *bench) startWorkspace(ctx context.Context, name string, servers ...rig.Key) (*rig.Rig, *rig.Network, error) {
	r, err := rig.Start(ctx, name, b.Options)
	if err != nil {
		return nil, nil, err
	}
	secret, reference := rig.Credential(inWorkspace("credential"))
	credentials := map[string]v1alpha1.Credential{
		"none":   {Type: v1alpha1.CredentialNone},
		"shared": {Type: v1alpha1.CredentialSharedSecret, SecretKeyRef: reference},
		"impersonation": {
			Type: v1alpha1.CredentialImpersonation, SecretKeyRef: reference, Groups: []string{rig.Group},
			Impersonation: &v1alpha1.Impersonation{Preset: v1alpha1.ImpersonateKubernetes},
		},
		"brokered":    {Type: v1alpha1.CredentialTokenExchange, TokenExchange: &v1alpha1.TokenExchange{Audience: rig.UpstreamAudience}},
		consentServer: {Type: v1alpha1.CredentialConsent, Consent: r.Consent()},
	}
	objects := []client.Object{secret}
	for _, key := range servers {
		server := rig.Server(key, r.Upstream)
		if server.Spec.Credential = credentials[key.Name]; key.Name == sessionServer {
			server.Spec.URL = r.Upstream + upstream.SessionPath
		}
		objects = append(objects, server, rig.Review(key), rig.Agent(key, len(upstream.Tools), key.Name),
			rig.Delegation(key, key.Name, v1alpha1.SubjectGroup, rig.Group))
	}
	var network *rig.Network
	if err = errors.Join(r.Create(ctx, rig.Namespace(rig.Workspace)), r.Create(ctx, objects...)); err == nil {
		network, err = r.StartNetwork(ctx, rig.NetworkOptions{Servers: servers})
	}
	if err != nil {
		r.Close()
	}
	return r, network, err
}

func toolCall(call *upstream.Call, tokens ...string) load.RPC {
	return load.RPC{Method: "tools/call", Params: call.Params(), Result: call.Result, Tokens: tokens}
}

// awaitAnswer returns a job once its request gets the right answer.
func awaitAnswer(ctx context.Context, request load.RPC, to load.Endpoint) (*load.Job, error) {
	job := request.Job(to)
	return job, process.Await(ctx, to.URL, func() error { return job.Once(ctx) })
}

// post sends one message, outside of any measurement.
func post(ctx context.Context, to load.Endpoint, token, method, params string) (http.Header, []byte, error) {
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, strings.NewReader(message))
	if err != nil {
		return nil, nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.Header, body, err
}

func openSession(ctx context.Context, to load.Endpoint, token string) (id string, err error) {
	const greeting = `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
	err = process.Await(ctx, "a session", func() error {
		header, _, err := post(ctx, to, token, "initialize", greeting)
		if id = header.Get("Mcp-Session-Id"); id == "" {
			return errors.Join(errors.New("initialize gave no session id"), err)
		}
		return nil
	})
	return id, err
}

// connectAccount follows the link that a Consent server's call is answered with, until one succeeds.
func connectAccount(ctx context.Context, request load.RPC, to load.Endpoint) error {
	return process.Await(ctx, "a connected account", func() error {
		_, answer, err := post(ctx, to, request.Tokens[0], request.Method, request.Params)
		return errors.Join(err, rig.Connect(answer), request.Job(to).Once(ctx))
	})
}
