package exchange

import (
	"github.com/go-jose/go-jose/v4"

	"github.com/chokepoint-operator/chokepoint/internal/seal"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// Keys are the token service's keys, ready for use.
type Keys struct {
	Public jose.JSONWebKeySet
	Signer *token.Signer
	// Subjects seals people's own tokens.
	Subjects *seal.Sealer
}

// NewKeys prepares a stored set.
func NewKeys(set *token.KeySet) (*Keys, error) {
	signer, err := token.NewSigner(set.Signing().Key, token.AccessTokenType)
	if err != nil {
		return nil, err
	}
	subjects, err := seal.New(set.Secret, seal.SubjectToken)
	if err != nil {
		return nil, err
	}
	return &Keys{Public: set.Public(), Signer: signer, Subjects: subjects}, nil
}
