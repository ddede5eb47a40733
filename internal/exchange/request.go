package exchange

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// MaxRequestSize bounds the form, in bytes.
const MaxRequestSize = 128 << 10

//nolint:gosec // Names from RFC 8693 and RFC 7523.
const (
	grantType       = "urn:ietf:params:oauth:grant-type:token-exchange"
	assertionType   = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
	jwtType         = "urn:ietf:params:oauth:token-type:jwt"
	idTokenType     = "urn:ietf:params:oauth:token-type:id_token"
	formType        = "application/x-www-form-urlencoded"
)

// request is a well-formed exchange, of which nothing is verified yet.
type request struct {
	clientID, assertion, subjectToken, resource string
}

// malformed must be given no value from the request, since a token may be in the wrong field.
func malformed(code, message, fix string, args ...any) *failure {
	return &failure{code, refusal.New(v1alpha1.ReasonMalformedRequest, "%s", message).WithFix(fix, args...)}
}

func readRequest(r *http.Request) (*request, *failure) {
	form, failed := readForm(r)
	if failed != nil {
		return nil, failed
	}
	parsed := &request{
		clientID: form.Get("client_id"), resource: cmp.Or(form.Get("resource"), form.Get("audience")),
		// Tokens that were read from files often end in a newline.
		assertion: strings.TrimSpace(form.Get("client_assertion")), subjectToken: strings.TrimSpace(form.Get("subject_token")),
	}
	switch {
	case form.Get("grant_type") == "":
		return nil, malformed(invalidRequest, "grant_type is missing.", "Send grant_type=%s.", grantType)
	case form.Get("grant_type") != grantType:
		return nil, malformed(unsupportedGrantType, "grant_type is not token exchange.", "Send grant_type=%s.", grantType)
	case parsed.assertion == "" || form.Get("client_assertion_type") != assertionType:
		return nil, malformed(invalidClient, "The request has no client assertion, or one of another type.",
			"Send client_assertion, signed with the agent's key, and client_assertion_type=%s.", assertionType)
	case parsed.subjectToken == "":
		return nil, malformed(invalidRequest, "subject_token is missing.", "Send the token of the person or service that the agent acts for.")
	case !slices.Contains([]string{accessTokenType, jwtType, idTokenType}, form.Get("subject_token_type")):
		return nil, malformed(invalidRequest, "subject_token_type is missing or not supported.", "Send subject_token_type=%s.", accessTokenType)
	case !slices.Contains([]string{"", accessTokenType, jwtType}, form.Get("requested_token_type")):
		return nil, malformed(invalidRequest, "Only access tokens are issued.", "Leave requested_token_type out.")
	case form.Get("actor_token") != "":
		return nil, malformed(invalidRequest, "The actor is always the agent that signed the assertion.", "Leave actor_token out.")
	case cmp.Or(form.Get("audience"), parsed.resource) != parsed.resource:
		return nil, malformed(invalidTarget, "resource and audience differ.", "Send only resource.")
	}
	return parsed, nil
}

func readForm(r *http.Request) (url.Values, *failure) {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != formType {
		return nil, malformed(invalidRequest, "The body is not a form.", "Send the fields as %s.", formType)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxRequestSize+1))
	if len(body) > MaxRequestSize {
		return nil, &failure{invalidRequest, refusal.New(v1alpha1.ReasonTooLarge, "The form is over the limit of %d KiB.", MaxRequestSize>>10).
			WithFix("Have the identity provider put fewer claims or groups in its tokens.")}
	}
	var form url.Values
	if err == nil {
		form, err = url.ParseQuery(string(body))
	}
	if err != nil {
		return nil, malformed(invalidRequest, "The form is cut short or wrongly encoded.", "Send the fields as %s.", formType)
	}
	for _, values := range form {
		if len(values) > 1 {
			return nil, malformed(invalidRequest, "The form has a field twice.", "Send each field once. For several servers, leave resource out.")
		}
	}
	return form, nil
}
