---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: toolreviews.chokepoint.dev
spec:
  group: chokepoint.dev
  names:
    categories:
    - chokepoint
    kind: ToolReview
    listKind: ToolReviewList
    plural: toolreviews
    singular: toolreview
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.server
      name: Server
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ToolReview approves or rejects the tools of an McpServer. Several
          for one server add up.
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
            description: Spec is the verdicts.
            properties:
              instructionsDigest:
                description: InstructionsDigest approves the server's instructions,
                  which are withheld otherwise.
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - message: 'a digest is sha256: and 64 lower-case hex digits: copy
                    it from ''chokepoint review'' or the McpServer''s status'
                  rule: self.matches('^sha256:[0-9a-f]{64}$')
              server:
                description: Server is the name of an McpServer in this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              tools:
                description: Tools are the verdicts. A tool with none is hidden and
                  refused.
                items:
                  description: ReviewedTool is a verdict on one tool.
                  properties:
                    decision:
                      description: |-
                        Decision is Approved for the definition with this digest, or Rejected for every definition
                        of the tool, whatever other reviews say.
                      enum:
                      - Approved
                      - Rejected
                      type: string
                    definition:
                      description: |-
                        Definition is the tool as the server lists it, for readers of a pull request. If it does not
                        match the name and digest, the entry approves nothing.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    digest:
                      description: Digest identifies the definition that was reviewed.
                      maxLength: 71
                      type: string
                      x-kubernetes-validations:
                      - message: 'a digest is sha256: and 64 lower-case hex digits:
                          copy it from ''chokepoint review'' or the McpServer''s status'
                        rule: self.matches('^sha256:[0-9a-f]{64}$')
                    name:
                      description: Name is the tool's name. It may appear several
                        times, to approve several definitions.
                      maxLength: 256
                      minLength: 1
                      type: string
                    note:
                      description: Note is free text for other reviewers.
                      maxLength: 2048
                      type: string
                  required:
                  - decision
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'an approval needs the digest of the definition that
                      was read: ''chokepoint review'' prints it'
                    rule: self.decision != 'Approved' || has(self.digest)
                maxItems: 4096
                type: array
                x-kubernetes-list-type: atomic
            required:
            - server
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is written by the operator.
            properties:
              conditions:
                description: Conditions say whether the object is in force (Ready),
                  and what waits for a person.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.server
    served: true
    storage: true
    subresources:
      status: {}
