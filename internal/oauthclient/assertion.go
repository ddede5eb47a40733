package oauthclient

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// newAssertions returns a signer of client assertions (RFC 7523) in the provider's dialect. Its
// errors quote nothing of the key.
func newAssertions(provider *v1alpha1.IdentityProvider, tokenURL, keyPEM string) (func() (string, error), error) {
	spec := provider.Spec.Client
	key, _ := keyutil.ParsePrivateKeyPEM([]byte(keyPEM)) // A failure leaves a nil key, which has no algorithm.
	algorithm := algorithmFor(key)
	if algorithm == "" {
		return nil, errors.New("it is not an unencrypted RSA or P-256 private key in PEM")
	}
	options, audience := (&jose.SignerOptions{}).WithType("JWT"), provider.Spec.Issuer
	switch provider.Spec.Preset {
	case v1alpha1.PresetOkta:
		audience = tokenURL
	case v1alpha1.PresetEntra:
		certificates, err := cert.ParseCertsPEM([]byte(keyPEM))
		if err != nil || algorithm != jose.RS256 {
			return nil, errors.New("the preset Entra needs an RSA key with its certificate in the same value")
		}
		thumbprint := sha256.Sum256(certificates[0].Raw)
		options.WithHeader("x5t#S256", base64.RawURLEncoding.EncodeToString(thumbprint[:]))
		algorithm, audience = jose.PS256, tokenURL
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: jose.JSONWebKey{Key: key, KeyID: spec.KeyID}}, options)
	if err != nil {
		return nil, err
	}
	return func() (string, error) {
		now := time.Now()
		// Okta refuses an iat that is ahead of its own clock.
		start := jwt.NewNumericDate(now.Add(-token.ClockSkew))
		return jwt.Signed(signer).Claims(jwt.Claims{
			Issuer: spec.ID, Subject: spec.ID, Audience: jwt.Audience{audience}, ID: rand.Text(),
			IssuedAt: start, NotBefore: start, Expiry: jwt.NewNumericDate(now.Add(time.Minute)),
		}).Serialize()
	}, nil
}

func algorithmFor(key any) jose.SignatureAlgorithm {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return jose.RS256
	case *ecdsa.PrivateKey:
		if key.Curve == elliptic.P256() {
			return jose.ES256
		}
	}
	return ""
}
