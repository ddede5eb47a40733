package token_test

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/chokepoint-operator/chokepoint/api/v1alpha1"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

const origin = "https://chokepoint.example"

func sign(t *testing.T, key jose.JSONWebKey, tokenType string, claims any) string {
	signer, err := token.NewSigner(key, tokenType)
	require.NoError(t, err)
	compact, err := signer.Sign(claims)
	require.NoError(t, err)
	return compact
}

func TestOnlyOurOwnAccessTokensVerify(t *testing.T) {
	now := time.Now()
	set := token.NewKeySet(now)
	key, trust := set.Signing().Key, token.Trust{Origin: origin, Keys: set.Public()}
	claims := token.NewClaims(origin, token.Caller{Subject: "alice", Agent: "a/b"}, now, now.Add(time.Hour))
	good := sign(t, key, token.AccessTokenType, claims)
	verified, cause := trust.Verify(good)
	require.Nil(t, cause)
	require.Equal(t, claims, verified)

	impostor, parts := token.NewKey(), strings.Split(good, ".")
	impostor.KeyID = key.KeyID
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	for name, compact := range map[string]string{
		"another key":    sign(t, impostor, token.AccessTokenType, claims),
		"an unknown key": sign(t, token.NewKey(), token.AccessTokenType, claims),
		"another type":   sign(t, key, "JWT", claims),
		"another issuer": sign(t, key, token.AccessTokenType, token.NewClaims("https://other", claims.Caller, now, now.Add(time.Hour))),
		"no algorithm":   encode(`{"alg":"none","typ":"at+jwt"}`) + "." + parts[1] + ".",
		"other claims":   parts[0] + "." + encode(`{"sub":"root"}`) + "." + parts[2],
	} {
		_, cause := trust.Verify(compact)
		require.NotNil(t, cause, name)
		require.Equal(t, v1alpha1.ReasonTokenInvalid, cause.Reason, name)
	}
}

func TestATokenEndsAfterFiveMinutesOrWithThePersons(t *testing.T) {
	now := time.Unix(1_900_000_000, 0)
	claims := token.NewClaims(origin, token.Caller{}, now, now.Add(time.Hour))
	require.Nil(t, claims.Check(now.Add(299*time.Second), origin))
	require.Equal(t, v1alpha1.ReasonTokenExpired, claims.Check(now.Add(300*time.Second), origin).Reason)
	require.True(t, token.NewClaims(origin, token.Caller{}, now, now.Add(time.Minute)).Expired(now.Add(time.Minute)))

	claims.SealedSubject = "sealed"
	narrowed := claims.Narrow(origin+"/one", false)
	require.Empty(t, narrowed.SealedSubject)
	require.Equal(t, v1alpha1.ReasonWrongAudience, narrowed.Check(now, origin, origin+"/two").Reason)
}

// The file holds a throwaway key, as the first release stored it.
func TestAStoredKeySetStillOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/keys-v1.json")
	require.NoError(t, err)
	set, err := token.ParseKeySet(data)
	require.NoError(t, err)
	require.Equal(t, set.Keys[0].Key.KeyID, token.Thumbprint(set.Signing().Key))
	require.JSONEq(t, string(data), string(set.Marshal()))

	_, err = token.ParseKeySet([]byte(strings.Replace(string(data), `"version":1`, `"version":2`, 1)))
	require.ErrorContains(t, err, "version 2")
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	key := token.NewKey()
	text := string((&token.KeyFile{ClientID: "a/b", TokenEndpoint: origin, KID: key.KeyID, PrivateKey: key}).Marshal())
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, variant := range []string{text, "\xef\xbb\xbf" + text, strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
		file, err := token.ParseKeyFile([]byte(variant))
		require.NoError(t, err)
		require.Equal(t, key.KeyID, token.Thumbprint(file.PrivateKey))
	}
	_, err := token.ParseKeyFile([]byte(strings.Replace(text, `"kid"`, `kid`, 1)))
	require.EqualError(t, err, "line 4: not valid JSON")
}
