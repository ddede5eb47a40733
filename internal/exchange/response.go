package exchange

import (
	"encoding/json/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/chokepoint-operator/chokepoint/internal/refusal"
)

// OAuth's error codes.
const (
	invalidRequest       = "invalid_request"
	unsupportedGrantType = "unsupported_grant_type"
	invalidClient        = "invalid_client"
	invalidGrant         = "invalid_grant"
	invalidTarget        = "invalid_target"
	unavailable          = "temporarily_unavailable"
)

const defaultRetryAfter = 3 * time.Second

type issuedToken struct {
	AccessToken     string `json:"access_token"`
	IssuedTokenType string `json:"issued_token_type"`
	TokenType       string `json:"token_type"`
	ExpiresIn       int64  `json:"expires_in"`
}

// failure is a refused exchange. The caller learns its code, and never its cause.
type failure struct {
	code  string
	cause *refusal.Refusal
}

// fail gives a refusal the code of the step that made it, unless it is an outage.
func fail(code string, cause *refusal.Refusal) *failure {
	if cause.IsOutage() {
		code = unavailable
	}
	return &failure{code, cause}
}

func (f *failure) write(w http.ResponseWriter, reference string) {
	status := http.StatusBadRequest
	switch f.code {
	case invalidClient:
		status = http.StatusUnauthorized
	case unavailable:
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", strconv.Itoa(int(max(f.cause.RetryAfter, defaultRetryAfter).Seconds())))
	}
	writeNoStore(w, status, struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}{f.code, "Reference " + reference + "."})
}

func writeNoStore(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Pragma", "no-cache")
	writeJSON(w, status, body)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true)) // It fails only if the caller has gone.
}
