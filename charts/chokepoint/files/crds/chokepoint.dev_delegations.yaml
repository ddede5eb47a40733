---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: delegations.chokepoint.dev
spec:
  group: chokepoint.dev
  names:
    categories:
    - chokepoint
    kind: Delegation
    listKind: DelegationList
    plural: delegations
    singular: delegation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.agent
      name: Agent
      type: string
    - jsonPath: .spec.expiresAt
      name: Expires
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
        description: Delegation lets an Agent act for the people, groups or services
          that it names.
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
            description: Spec is who delegates to which agent.
            properties:
              agent:
                description: Agent is the name of an Agent in this namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              expiresAt:
                description: ExpiresAt is when the delegation ends, such as "2027-06-30T00:00:00Z".
                  By default it lasts.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
                x-kubernetes-validations:
                - message: write expiresAt like 2027-06-30T00:00:00Z
                  rule: self > timestamp('1970-01-01T00:00:00Z') && self < timestamp('9999-12-31T23:59:59.5Z')
              limitTo:
                description: |-
                  LimitTo narrows the Agent's access for these subjects, and is shaped like it. It never adds
                  to that access.
                items:
                  description: ServerAccess is a grant on a named server. Several
                    entries for one server add up.
                  properties:
                    namespace:
                      description: |-
                        Namespace is the McpServer's namespace, if it is not this object's. That server must share
                        itself with this namespace in its sharedWith.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    prompts:
                      description: Prompts that may be listed and fetched.
                      items:
                        description: PromptGrant allows one prompt.
                        properties:
                          name:
                            description: Name is the prompt's exact name, or "*" for
                              every prompt.
                            maxLength: 256
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                    resources:
                      description: Resources that may be listed, read and subscribed
                        to.
                      items:
                        description: ResourceGrant allows one resource, or all under
                          a prefix.
                        properties:
                          uri:
                            description: |-
                              URI is a resource's exact URI, or a prefix followed by "*", such as "docs://payments/*".
                              URIs with dot segments or encoded separators match no prefix.
                            maxLength: 1024
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: '''*'' may only end a URI: write a prefix such
                                as docs://payments/*'
                              rule: self.indexOf('*') in [-1, self.size() - 1]
                        required:
                        - uri
                        type: object
                      maxItems: 128
                      type: array
                      x-kubernetes-list-type: atomic
                    server:
                      description: Server is the name of an McpServer.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    tools:
                      description: 'Tools that may be called. [{name: "*"}], alone,
                        stands for every approved tool.'
                      items:
                        description: ToolGrant allows one tool.
                        properties:
                          name:
                            description: Name is the tool's exact name, or "*" for
                              every approved tool.
                            maxLength: 256
                            minLength: 1
                            type: string
                          when:
                            description: |-
                              When is a CEL condition over the call's arguments (args) and the caller (person.name), such
                              as: args.repo == "payments". One that does not compile, or fails, does not cover the call.
                            maxLength: 4096
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 2000
                      type: array
                      x-kubernetes-list-type: atomic
                      x-kubernetes-validations:
                      - message: '''*'' already covers every approved tool: list it
                          alone, or remove it and name each tool'
                        rule: self.size() <= 1 || !self.exists(t, t.name == '*')
                  required:
                  - server
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'limitTo may not be empty: list what to allow, or remove
                    the field to delegate all of the Agent''s access'
                  rule: self.size() > 0
              subjects:
                description: Subjects are those whom the agent may act for.
                items:
                  description: Subject is someone whom an agent may act for.
                  properties:
                    kind:
                      description: |-
                        Kind is User or Group for people, Service for a client-credentials token, or ServiceAccount
                        for a ServiceAccount of this namespace.
                      enum:
                      - User
                      - Group
                      - Service
                      - ServiceAccount
                      type: string
                    name:
                      description: |-
                        Name is the person's or group's name, or the service's client id, each after the prefix of
                        its IdentityProvider. For a ServiceAccount it is the plain name.
                      maxLength: 512
                      minLength: 1
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 4096
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'subjects may not be empty: name a User, Group, Service
                    or ServiceAccount, or delete the Delegation'
                  rule: self.size() > 0
            required:
            - agent
            - subjects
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
    - jsonPath: .spec.agent
    served: true
    storage: true
    subresources:
      status: {}
