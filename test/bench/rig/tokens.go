package rig

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/token"
	"github.com/chokepoint-operator/chokepoint/test/bench/process"
)

// KeyFile waits for an Agent's key file.
func (r *Rig) KeyFile(ctx context.Context, agent Key) (file *token.KeyFile, err error) {
	err = process.Await(ctx, "the key of "+agent.String(), func() (err error) {
		var secret corev1.Secret
		if err = r.Client.Get(ctx, Key{Namespace: agent.Namespace, Name: names.AgentKeySecret(agent.Name)}, &secret); err == nil {
			file, err = token.ParseKeyFile(secret.Data[names.AgentKeyFile(agent.Name)])
		}
		return err
	})
	return file, err
}

// ExchangeForm is the body of one exchange.
func ExchangeForm(key *token.KeyFile, personToken string) (url.Values, error) {
	assertion, err := key.Assertion(time.Now())
	return url.Values{
		"grant_type":            {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
		"client_assertion":      {assertion},
		"client_id":             {key.ClientID},
		"subject_token_type":    {accessTokenType},
		"subject_token":         {personToken},
	}, err
}

// AccessToken exchanges a person's token, as soon as that is allowed. With a resource, the token
// is narrowed to it.
func (r *Rig) AccessToken(ctx context.Context, agent Key, person, resource string) (string, error) {
	key, err := r.KeyFile(ctx, agent)
	if err != nil {
		return "", err
	}
	personToken, err := r.PersonToken(person)
	if err != nil {
		return "", err
	}
	var reply struct {
		AccessToken string `json:"access_token"`
	}
	err = process.Await(ctx, "a token for "+person, func() error {
		form, err := ExchangeForm(key, personToken)
		if err != nil {
			return err
		}
		if resource != "" {
			form.Set("resource", resource)
		}
		body, err := read(http.PostForm(key.TokenEndpoint, form)) //nolint:bodyclose // read does.
		if err != nil {
			return err
		}
		return json.Unmarshal(body, &reply)
	})
	return reply.AccessToken, err
}

// Crowd makes tokens like a real one for many people. It signs them with the installation's key,
// which is much quicker than an exchange for each.
func (r *Rig) Crowd(ctx context.Context, model string, people int) ([]string, error) {
	var secret corev1.Secret
	if err := r.Client.Get(ctx, Key{Namespace: names.DefaultSystemNamespace, Name: names.SigningKeysSecret}, &secret); err != nil {
		return nil, err
	}
	keys, err := token.ParseKeySet(secret.Data[token.KeySetFile])
	if err != nil {
		return nil, err
	}
	var claims token.Claims
	if err := token.VerifySignature(model, keys.Public(), token.AccessTokenType, &claims); err != nil {
		return nil, err
	}
	signer, err := token.NewSigner(keys.Signing().Key, token.AccessTokenType)
	tokens := make([]string, people)
	for i := 0; i < people && err == nil; i++ {
		claims.Subject, claims.DisplayName, claims.ID = fmt.Sprintf("person-%d", i), fmt.Sprintf("person-%d@example.com", i), rand.Text()
		tokens[i], err = signer.Sign(&claims)
	}
	return tokens, err
}
