// Package proxyconfig is the format of the one Secret that the operator writes and a server's
// proxies run from. Being one object, it changes as a whole: a new URL is never paired with an old
// credential. Being a Secret, it can be changed only by those who control the namespace anyway.
package proxyconfig

import (
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Keys of the Secret.
const (
	// PolicyKey holds what policy.Encode returns.
	PolicyKey = "policy.jsonl.gz"
	// SettingsKey holds Settings.
	SettingsKey = "settings.json"
	// KeysKey holds a copy of the server's own token.KeySet.
	KeysKey = token.KeySetFile
)

// MaxSecretBytes is what the values may add up to, with a margin under the API server's limit.
const MaxSecretBytes = 1000 << 10

// Settings is all that a proxy needs besides its policy and keys.
type Settings struct {
	Trust        token.Trust  `json:"trust"`
	TokenService TokenService `json:"tokenService"`
	Upstream     Upstream     `json:"upstream"`
}

// TokenService is how a proxy reaches the broker.
type TokenService struct {
	// URL is the token service's address inside the cluster, with no path.
	URL string `json:"url"`
	// CABundle verifies its certificate. If it is empty, the system's roots do.
	CABundle string `json:"caBundle,omitempty"`
}

// Upstream is how a proxy calls its server.
type Upstream struct {
	URL      string `json:"url"`
	CABundle string `json:"caBundle,omitempty"`
	// TimeoutMillis is spec.timeout, or zero for the default.
	TimeoutMillis int64 `json:"timeoutMillis,omitzero"`
	// Headers are spec.headers, with the values of Secrets filled in.
	Headers    []Header            `json:"headers,omitempty"`
	Credential v1alpha1.Credential `json:"credential"`
	// Secret is the value that credential.secretKeyRef names.
	Secret string `json:"secret,omitempty"`
	// Unavailable, if set, says which referenced Secret cannot be used. No request is then sent.
	Unavailable string `json:"unavailable,omitempty"`
}

// Header is a request header.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Marshal writes the settings. Equal settings give equal bytes.
func (s *Settings) Marshal() ([]byte, error) {
	data, err := json.Marshal(s, json.Deterministic(true))
	if err != nil {
		return nil, errors.New("the proxy's settings hold text that is not UTF-8")
	}
	return data, nil
}

// ParseSettings reads settings. A field that this release does not know is an error, which quotes
// no value.
func ParseSettings(data []byte) (*Settings, error) {
	var settings Settings
	if json.Unmarshal(data, &settings, json.RejectUnknownMembers(true)) != nil {
		return nil, fmt.Errorf("%s is missing, damaged or from a newer release", SettingsKey)
	}
	return &settings, nil
}
