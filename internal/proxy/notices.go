package proxy

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/chokepoint-operator/chokepoint/internal/kube"
	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/policy"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
)

// noticeRetry is longer than for the policy, since the Role may not name the Secret for a long time.
const noticeRetry = 3 * time.Second

// notices are the revocations that came ahead of a large policy. The two watches keep no order
// between them, so the latest notice replaces the one before only once its own policy has arrived.
type notices struct {
	heeded *policy.Notice
	latest receivedNotice
	// lostAt is set while the Secret is unreadable or out of reach. Nothing will then say when a
	// notice is spent, so any other version of the policy ends it.
	lostAt string
}

type receivedNotice struct {
	// notice is nil if no revocation is under way.
	notice *policy.Notice
	after  string
}

func (n *notices) receive(latest receivedNotice) { n.latest, n.lostAt = latest, "" }

// lose takes the policy's version, and why the Secret cannot be followed.
func (n *notices) lose(version string, cause error) {
	again := n.lostAt != ""
	n.lostAt = version
	// The Role stops naming a Secret that is gone, and the policy that spent its notice may be the last for long.
	// A first refusal may be a passing one, and this policy one that was under way before the revocation.
	if again && apierrors.IsForbidden(cause) && proxyconfig.Reached(n.latest.after, version) {
		n.lostAt = n.latest.after
	}
}

// under returns the notice to heed with this version of the policy, or nil.
func (n *notices) under(version string) *policy.Notice {
	if n.lostAt != "" && n.lostAt != version {
		*n = notices{}
	} else if proxyconfig.Reached(n.latest.after, version) {
		n.heeded = n.latest.notice
	}
	return n.heeded
}

// watchNotices only makes revocations quicker. Without it, each still arrives in the policy.
func (p *Proxy) watchNotices(ctx context.Context) {
	lose := func(cause error) { p.publish(func(s *state) { p.notices.lose(s.version, cause) }) }
	p.watch(ctx, secretWatch{
		name:    names.NoticeSecret(p.options.Name),
		warning: "Revocations cannot be watched; each takes effect with its policy",
		retry:   noticeRetry,
		broken:  lose,
		load: func(secret *kube.Secret) {
			if secret == nil {
				p.publish(func(*state) { p.notices = notices{} })
				return
			}
			received, err := p.parseNotice(secret.Data)
			if err != nil {
				p.log.Error("Revocations are unreadable; each takes effect with its policy", "error", err)
				lose(err)
				return
			}
			p.publish(func(*state) { p.notices.receive(received) })
		},
	})
}

func (p *Proxy) parseNotice(data map[string][]byte) (receivedNotice, error) {
	received := receivedNotice{after: string(data[proxyconfig.NoticeAfterKey])}
	if data[proxyconfig.NoticeRevokedKey] == nil {
		return received, nil
	}
	var revoked policy.Revoked
	if json.Unmarshal(data[proxyconfig.NoticeRevokedKey], &revoked) != nil {
		return received, fmt.Errorf("%s is damaged", proxyconfig.NoticeRevokedKey)
	}
	excerpt, _, err := p.decodePolicy(new(policy.Decoder), data)
	if err == nil {
		received.notice = policy.NewNotice(revoked, excerpt, proxyconfig.NoticeRevision(data))
	}
	return received, err
}
