package proxyconfig

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// LargePolicyBytes is the stored size from which a policy takes so long to write that revocations
// go ahead of it, as a policy.Notice in a Secret of its own.
const LargePolicyBytes = 64 << 10

// Keys of that Secret. PolicyKey holds the excerpt. While no revocation is under way, there is only
// NoticeAfterKey.
const (
	// NoticeAfterKey holds the resourceVersion of the policy Secret that the notice adds to. The two
	// together hold the revocations of all earlier notices.
	NoticeAfterKey = "after"
	// NoticeRevokedKey holds policy.Revoked.
	NoticeRevokedKey = "revoked.json"
)

// Reached reports whether a version of the policy Secret is the one that a notice adds to, or later.
func Reached(after, version string) bool {
	order, err := resourceversion.CompareResourceVersion(after, version)
	return err == nil && order <= 0
}

// NoticeRevision identifies a notice by its content, in the form of a policy's revision.
func NoticeRevision(data map[string][]byte) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(slices.Concat(data[NoticeRevokedKey], data[PolicyKey])))
}
