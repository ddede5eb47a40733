---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: incidents.chokepoint.dev
spec:
  group: chokepoint.dev
  names:
    categories:
    - chokepoint
    kind: Incident
    listKind: IncidentList
    plural: incidents
    singular: incident
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .spec.subject
      name: Subject
      type: string
    - jsonPath: .spec.agent
      name: Agent
      type: string
    - jsonPath: .spec.server
      name: Server
      type: string
    - jsonPath: .spec.tool
      name: Tool
      type: string
    - jsonPath: .spec.count
      name: Count
      type: integer
    - jsonPath: .spec.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Incident explains a refusal. Its name is the reference code that the caller got. Chokepoint
          writes Incidents, and deletes them after 72 hours.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is who was refused, what, and why.
            properties:
              agent:
                description: 'Agent is the agent''s client id: <namespace>/<name>.'
                type: string
              client:
                description: Client is the application that obtained the subject's
                  token.
                type: string
              count:
                description: Count is how often one replica gave this refusal under
                  this code.
                format: int64
                type: integer
              digest:
                description: Digest identifies the definition that the server offered.
                type: string
              displayName:
                description: DisplayName is the subject's readable name.
                type: string
              firstSeen:
                description: FirstSeen is the time of the first refusal.
                format: date-time
                type: string
              fix:
                description: Fix is the change that would allow the request.
                type: string
              groups:
                description: |-
                  Groups are the subject's groups, as seen. An access token carries only those that the
                  agent's policy names.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              lastSeen:
                description: LastSeen is the time of the latest one.
                format: date-time
                type: string
              message:
                description: Message is the cause in a sentence.
                type: string
              method:
                description: Method is the MCP method, or "exchange" for a token request.
                type: string
              policyRevision:
                description: PolicyRevision identifies the policy that refused.
                type: string
              provider:
                description: Provider is the IdentityProvider that vouched for the
                  subject.
                type: string
              reason:
                description: Reason is the cause in one word, such as NoDelegation.
                type: string
              server:
                description: 'Server is the McpServer: <namespace>/<name>.'
                type: string
              subject:
                description: Subject is whom the agent acted for, if that is known.
                type: string
              tool:
                description: Tool is the tool or prompt that was asked for. A resource's
                  URI is an argument, and is left out.
                type: string
            required:
            - count
            - firstSeen
            - lastSeen
            - message
            - reason
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
