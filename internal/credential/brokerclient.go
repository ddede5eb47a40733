package credential

import (
	"bytes"
	"encoding/json/v2"
	"io"
	"net/http"
	"time"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/brokerwire"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// brokerClient asks the broker in the name of one server's proxy.
type brokerClient struct {
	config *Config
	signer *token.Signer
	http   *http.Client
}

func newBrokeredSource(config *Config) (Source, error) {
	signer, err := token.NewSigner(config.Keys.Signing().Key, brokerwire.ProofType)
	if err != nil {
		return nil, err
	}
	client, err := egress.HTTPClient(config.TokenService.CABundle)
	if err != nil {
		return nil, refusal.New(v1alpha1.ReasonCredentialMisconfigured, "The token service's CA bundle is unusable: %v.", err)
	}
	client.Timeout = brokerwire.Timeout
	return newBrokered(&config.Upstream.Credential, (&brokerClient{config, signer, client}).ask), nil
}

func (c *brokerClient) ask(holder *Holder, held, rejected string) (*brokerwire.Reply, error) {
	proof, err := c.signer.Sign(&brokerwire.Proof{
		Expiry: time.Now().Add(brokerwire.ProofLifetime).Unix(), AccessToken: brokerwire.Digest(holder.Token),
		URL: c.config.Upstream.URL, Settings: brokerwire.Settings(&c.config.Upstream.Credential),
		Held: held, Rejected: rejected,
	})
	if err != nil {
		return nil, refusal.From(err, v1alpha1.ReasonCredentialMisconfigured)
	}
	body, _ := json.Marshal(brokerwire.Request{AccessToken: holder.Token, Proof: proof}) // Both are ASCII.
	request, err := http.NewRequest(http.MethodPost, c.config.TokenService.URL+brokerwire.Path, bytes.NewReader(body))
	if err != nil {
		return nil, refusal.From(err, v1alpha1.ReasonCredentialMisconfigured)
	}
	request.Header.Set("Content-Type", "application/json")
	// This lets net/http send again when a replica that is shutting down has closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unavailable(egress.Describe(err))
	}
	defer response.Body.Close()

	var reply brokerwire.Reply
	err = json.UnmarshalRead(io.LimitReader(response.Body, brokerwire.MaxBytes), &reply)
	answered := reply.Token != "" || reply.ConsentURL != "" || reply.Refusal != nil || (reply.Keep && held != "")
	if err != nil || !answered {
		return nil, c.unavailable("it answered " + response.Status[:3] + " with no usable reply")
	}
	return &reply, nil
}

func (c *brokerClient) unavailable(cause string) error {
	return refusal.New(v1alpha1.ReasonBrokerUnavailable, "The token service at %s gave no upstream token: %s.", c.config.TokenService.URL, cause).
		WithFix("Check that the token service is running, and that the proxy may reach it.")
}
