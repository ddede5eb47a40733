package seal

import "encoding/json"

// Box seals values of one type as JSON, under whichever secret is current.
type Box[T any] struct {
	Secret  func() []byte
	Purpose Purpose
}

// Seal returns a compact JWE.
func (b Box[T]) Seal(value *T) (string, error) {
	sealer, err := New(b.Secret(), b.Purpose)
	if err != nil {
		return "", err
	}
	plaintext, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return sealer.Seal(plaintext)
}

// Open returns what Seal was given.
func (b Box[T]) Open(compact string) (*T, error) {
	sealer, err := New(b.Secret(), b.Purpose)
	if err != nil {
		return nil, err
	}
	var value T
	if plaintext, err := sealer.Open(compact); err != nil || json.Unmarshal(plaintext, &value) != nil {
		return nil, ErrUnreadable
	}
	return &value, nil
}
