// Package largepolicy has manifests for testing the revocations that go ahead of a large policy.
package largepolicy

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/chokepoint-operator/chokepoint/internal/names"
	"github.com/chokepoint-operator/chokepoint/internal/proxyconfig"
)

// Ballast is a Delegation, named ballast, that makes the policies of an Agent's servers large.
func Ballast(namespace, agent string) string {
	const randomBytesPerName = 32 // No compression stores a name in fewer.
	subjects := make([]string, proxyconfig.LargePolicyBytes/randomBytesPerName)
	for i := range subjects {
		subjects[i] = fmt.Sprintf("{kind: User, name: x%s%s}", rand.Text(), rand.Text())
	}
	return fmt.Sprintf(`
apiVersion: chokepoint.dev/v1alpha1
kind: Delegation
metadata: {name: ballast, namespace: %s}
spec: {agent: %s, subjects: [%s]}`, namespace, agent, strings.Join(subjects, ", "))
}

// Frozen is what the API server answers under Freeze.
const Frozen = "the policy is frozen"

// Freeze is an admission policy and its binding, both named after the namespace, that refuse any
// update of a server's policy Secret. A revocation that then takes effect went ahead of the policy.
func Freeze(namespace, server string) string {
	return fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], resourceNames: [%[2]s], operations: [UPDATE]}]
  validations: [{expression: "false", message: %[3]s, reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, namespace, names.PolicySecret(server), Frozen)
}
