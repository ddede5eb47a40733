package harness

import (
	"net/url"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// KeyFile waits for an Agent's key Secret, and reads the key file in it.
func (e *Env) KeyFile(agent string) *token.KeyFile {
	e.t.Helper()
	var secret corev1.Secret
	e.poll(func() error {
		return e.Client.Get(e.ctx(), client.ObjectKey{Namespace: e.Namespace, Name: names.AgentKeySecret(agent)}, &secret)
	})
	file, err := token.ParseKeyFile(secret.Data[names.AgentKeyFile(agent)])
	require.NoError(e.t, err)
	return file
}

// TokenURL is the token endpoint.
func (e *Env) TokenURL() string { return e.Origin + names.TokenPath }

// ExchangeForm returns an exchange request with a fresh assertion, for PostForm.
func (e *Env) ExchangeForm(agent, subjectToken string) url.Values {
	e.t.Helper()
	return e.ExchangeFormWith(e.KeyFile(agent), subjectToken)
}

// ExchangeFormWith is ExchangeForm for a key file that the test holds.
func (e *Env) ExchangeFormWith(key *token.KeyFile, subjectToken string) url.Values {
	e.t.Helper()
	assertion, err := key.Assertion(time.Now())
	require.NoError(e.t, err)
	return url.Values{
		"grant_type":            {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":         {subjectToken},
		"subject_token_type":    {"urn:ietf:params:oauth:token-type:access_token"},
		"client_id":             {key.ClientID},
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {assertion},
	}
}

// Exchange asks for an access token until it gets one.
func (e *Env) Exchange(agent, subjectToken string) string {
	e.t.Helper()
	return e.exchange(agent, subjectToken, nil)
}

// Narrowed is Exchange for a token that one server's proxy takes directly.
func (e *Env) Narrowed(agent, subjectToken, server string) string {
	e.t.Helper()
	return e.exchange(agent, subjectToken, []string{e.URL(server)})
}

func (e *Env) exchange(agent, subjectToken string, resource []string) string {
	e.t.Helper()
	var response *Response
	e.poll(func() error {
		form := e.ExchangeForm(agent, subjectToken)
		form["resource"] = resource
		if response = e.PostForm(e.TokenURL(), form); response.AccessToken == "" {
			return explained{e, response}
		}
		return nil
	})
	return response.AccessToken
}
