package proxy

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/chokepoint-operator/chokepoint/internal/cache"
	"github.com/chokepoint-operator/chokepoint/internal/token"
)

// idKind is one letter that the tag covers, so that an id cannot pass for another kind.
type idKind byte

const (
	kindTask    idKind = 't'
	kindSession idKind = 's'
	// kindLinkSession is a session whose client can open links. Saying so in its id spares a store.
	kindLinkSession idKind = 'u'
)

const tagBytes = 18

// binder ties a server's session and task ids to the agent and person that they were given to. A
// bound id is <server's id>.<kind><tag>, and works with any token of theirs, on any replica.
type binder struct {
	macs sync.Pool
	// ownTasks are the bound ids that this replica has seen their owners hold.
	ownTasks func() *otter.Cache[string, struct{}]
}

type taggerState struct {
	mac     hash.Hash
	scratch []byte
}

func newBinder(secret []byte) *binder {
	return &binder{
		macs: sync.Pool{New: func() any { return &taggerState{mac: hmac.New(sha256.New, secret)} }},
		ownTasks: sync.OnceValue(func() *otter.Cache[string, struct{}] {
			return cache.New(8<<20, 24*time.Hour, func(id string, _ struct{}) int { return len(id) + 100 })
		}),
	}
}

func (b *binder) bind(kind idKind, caller *token.Caller, id string) string {
	t := b.macs.Get().(*taggerState)
	defer b.macs.Put(t)
	signed := append(t.scratch[:0], byte(kind))
	for _, part := range [...]string{caller.AgentUID, caller.Subject, id} {
		signed = append(binary.AppendUvarint(signed, uint64(len(part))), part...)
	}
	t.mac.Reset()
	t.mac.Write(signed)
	sum := t.mac.Sum(signed[:0])
	t.scratch = base64.RawURLEncoding.AppendEncode(append(sum, '.', byte(kind)), sum[:tagBytes])
	return id + string(t.scratch[len(sum):])
}

// unbind returns the server's id, if bound was given to this caller.
func (b *binder) unbind(caller *token.Caller, bound string) (id string, kind idKind, ok bool) {
	dot := strings.LastIndexByte(bound, '.')
	if dot < 0 || dot == len(bound)-1 {
		return "", 0, false
	}
	id, kind = bound[:dot], idKind(bound[dot+1])
	return id, kind, hmac.Equal([]byte(b.bind(kind, caller, id)), []byte(bound))
}
