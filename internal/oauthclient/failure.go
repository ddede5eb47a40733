package oauthclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/egress"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// ErrGrantRefused is in the error when the endpoint itself, and not something in front of it, said
// in OAuth's terms that it does not accept the grant.
var ErrGrantRefused = errors.New("the grant was refused")

// knownCodes are the only words of the other side that are ever repeated: any other text might
// echo a token.
var knownCodes = map[string]v1alpha1.Reason{
	"invalid_client":               v1alpha1.ReasonCredentialMisconfigured,
	"unauthorized_client":          v1alpha1.ReasonCredentialMisconfigured,
	"unsupported_grant_type":       v1alpha1.ReasonCredentialMisconfigured,
	"incorrect_client_credentials": v1alpha1.ReasonCredentialMisconfigured, // GitHub
	"redirect_uri_mismatch":        v1alpha1.ReasonCredentialMisconfigured, // GitHub
	"invalid_dpop_proof":           v1alpha1.ReasonCredentialMisconfigured, // Okta, whose apps can demand DPoP
	"server_error":                 v1alpha1.ReasonProviderUnavailable,
	"temporarily_unavailable":      v1alpha1.ReasonProviderUnavailable,
	"invalid_request":              v1alpha1.ReasonExchangeRefused,
	"invalid_grant":                v1alpha1.ReasonExchangeRefused,
	"invalid_scope":                v1alpha1.ReasonExchangeRefused,
	"invalid_target":               v1alpha1.ReasonExchangeRefused,
	"invalid_resource":             v1alpha1.ReasonExchangeRefused,
	"invalid_token":                v1alpha1.ReasonExchangeRefused,
	"access_denied":                v1alpha1.ReasonExchangeRefused,
	"interaction_required":         v1alpha1.ReasonExchangeRefused,
	"consent_required":             v1alpha1.ReasonExchangeRefused,
	"login_required":               v1alpha1.ReasonExchangeRefused,
	"bad_refresh_token":            v1alpha1.ReasonExchangeRefused, // GitHub
	"bad_verification_code":        v1alpha1.ReasonExchangeRefused, // GitHub
}

// SafeCode returns an OAuth error code if it is a known one, and otherwise says that it is not.
func SafeCode(code string) string {
	if _, known := knownCodes[code]; known {
		return code
	}
	return "an error of its own"
}

func (c *Client) classify(err error) error {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		if _, onTheWay := errors.AsType[*url.Error](err); onTheWay {
			return c.unavailable(egress.Describe(err))
		}
		return c.unavailable("its answer holds no token")
	}
	status, reason, said := answer.Response.StatusCode, knownCodes[answer.ErrorCode], describe(answer)
	// Some answer 401 to a bad grant too. With any vaguer code, it is taken to be about the client.
	blamesGrant := answer.ErrorCode == "invalid_grant" || answer.ErrorCode == "invalid_token"
	switch {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests ||
		status == http.StatusRequestTimeout || reason == v1alpha1.ReasonProviderUnavailable:
		outage := c.unavailable("it answered " + said)
		seconds, _ := strconv.ParseUint(answer.Response.Header.Get("Retry-After"), 10, 16) // Zero if absent or a date.
		outage.RetryAfter = time.Duration(seconds) * time.Second                           //nolint:gosec // It has 16 bits.
		return outage
	case status == http.StatusUnauthorized && !blamesGrant || reason == v1alpha1.ReasonCredentialMisconfigured:
		return c.misconfigured("%s does not accept the client %s: it answered %s.", c.party, c.id, said)
	case answer.ErrorCode == "" && status != http.StatusBadRequest && status != http.StatusForbidden:
		return c.misconfigured("%s has no token endpoint at %s: it answered %s.", c.party, c.TokenURL, said)
	}
	refused := refusal.New(v1alpha1.ReasonExchangeRefused, "%s refused to issue a token: it answered %s.", c.party, said).
		WithFix("Let the client %s have this audience and these scopes for the person there. Its own log has the details.", c.id)
	if answer.ErrorCode == "interaction_required" {
		refused.Fix = "Have the person sign in again, in a way that meets the provider's conditions for this audience."
	}
	if reason == "" {
		return refused
	}
	return errors.Join(refused, ErrGrantRefused)
}

func describe(answer *oauth2.RetrieveError) string {
	said := strconv.Itoa(answer.Response.StatusCode)
	if answer.ErrorCode != "" {
		said += " with " + SafeCode(answer.ErrorCode)
	}
	var entra struct {
		Codes []uint32 `json:"error_codes"`
	}
	if json.Unmarshal(answer.Body, &entra) == nil && len(entra.Codes) > 0 {
		said += fmt.Sprintf(" (AADSTS%d)", entra.Codes[0])
	}
	return said
}

func (c *Client) unavailable(cause string) *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonProviderUnavailable, "%s gave no token: %s.", c.party, cause).
		WithFix("Check that %s is up, and that the token service may reach it.", c.TokenURL)
}

func (c *Client) misconfigured(format string, args ...any) *refusal.Refusal {
	return refusal.New(v1alpha1.ReasonCredentialMisconfigured, format, args...).
		WithFix("Check %s and its Secret against the client's registration.", c.settings)
}
