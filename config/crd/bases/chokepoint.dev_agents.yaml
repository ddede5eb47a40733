---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agents.chokepoint.dev
spec:
  group: chokepoint.dev
  names:
    categories:
    - chokepoint
    kind: Agent
    listKind: AgentList
    plural: agents
    singular: agent
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.environment
      name: Environment
      type: string
    - jsonPath: .status.keySecret
      name: Key Secret
      priority: 1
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
        description: |-
          Agent is a program that calls MCP tools for people. It gets a key, and may do at most what its
          access lists, for those whom a Delegation names.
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
            description: Spec is what the agent may do.
            properties:
              access:
                description: Access is the most that the agent may do, for anyone.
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
              clients:
                description: Clients, if set, accepts only people's tokens that one
                  of these applications obtained.
                items:
                  description: Name is a name that another system chose, such as a
                    person's, a group's or a client's.
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'clients may not be empty: name an application, or remove
                    the field to accept all'
                  rule: self.size() > 0
              environment:
                default: default
                description: 'Environment keeps stages apart: an agent reaches servers
                  of its own environment only.'
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: write the environment in lower-case letters, digits and
                    '-', such as prod
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                - message: 'environment cannot change: create another Agent for the
                    other environment'
                  rule: self == oldSelf
              keys:
                description: Keys sets how the agent's key is rotated, and adds keys
                  that were made elsewhere.
                properties:
                  generate:
                    description: Generate is false to switch the generated key off,
                      and delete its Secret. It is on by default.
                    type: boolean
                  overlap:
                    description: Overlap is how long the previous key still works
                      after a rotation. The default is 1h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write overlap in h, m or s, such as 1h
                      rule: self.matches('^([0-9]{1,5}(h|m|s))+$') && duration(self)
                        >= duration('0s')
                  public:
                    description: Public lists keys whose private halves the agent
                      holds itself.
                    items:
                      description: AgentPublicKey is a key that was made outside the
                        cluster.
                      properties:
                        expiresAt:
                          description: ExpiresAt is when the key stops being accepted,
                            such as "2027-06-30T00:00:00Z".
                          format: date-time
                          pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                          type: string
                          x-kubernetes-validations:
                          - message: write expiresAt like 2027-06-30T00:00:00Z
                            rule: self > timestamp('1970-01-01T00:00:00Z') && self
                              < timestamp('9999-12-31T23:59:59.5Z')
                        kid:
                          description: KID is the kid header of assertions that this
                            key signs.
                          maxLength: 128
                          minLength: 1
                          type: string
                        publicKey:
                          description: PublicKey is a P-256 public key, as PEM or
                            as a JWK in JSON.
                          maxLength: 2048
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: 'this is a private key: give only the public
                              half'
                            rule: '!self.contains(''PRIVATE KEY'') && !self.contains(''"d"'')'
                      required:
                      - kid
                      - publicKey
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - kid
                    x-kubernetes-list-type: map
                  rotateEvery:
                    description: |-
                      RotateEvery replaces the generated key on a schedule, such as "720h". By default the key
                      changes only on request.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write rotateEvery in h, m or s, such as 720h, and make
                        it at least 1m
                      rule: self.matches('^([0-9]{1,5}(h|m|s))+$') && duration(self)
                        >= duration('1m')
                type: object
                x-kubernetes-validations:
                - message: 'rotateEvery rotates the generated key: remove it, or set
                    generate to true'
                  rule: '!has(self.generate) || self.generate || !has(self.rotateEvery)'
              published:
                default: true
                description: Published is false for a draft, which gets its key but
                  no tokens.
                type: boolean
              rateLimit:
                description: RateLimit caps calls, for each person, server and proxy
                  replica.
                properties:
                  callsPerMinute:
                    description: |-
                      CallsPerMinute is the sustained rate, and the largest burst, of tool calls, resource reads
                      and prompt fetches.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                required:
                - callsPerMinute
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: Status is written by the operator.
            properties:
              clientID:
                description: 'ClientID is the agent''s OAuth client id: <namespace>/<name>.'
                type: string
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
              keySecret:
                description: |-
                  KeySecret is the Secret that holds the key file, <name>.chokepoint.json, and ca.crt under a
                  private CA.
                type: string
              keys:
                description: Keys are the public keys now accepted.
                items:
                  description: AcceptedKey is a public key that may sign an agent's
                    assertions.
                  properties:
                    expiresAt:
                      description: ExpiresAt is when the key stops being accepted.
                      format: date-time
                      type: string
                    generated:
                      description: Generated is true for a key that the operator made,
                        and absent for one of spec.keys.public.
                      type: boolean
                    kid:
                      description: KID is the key's id.
                      type: string
                    publicKey:
                      description: PublicKey is the key, as a JWK in JSON.
                      type: string
                  required:
                  - kid
                  - publicKey
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              servers:
                description: Servers are the MCP URLs of the servers in access.
                items:
                  description: AgentServer is a server that an agent may reach.
                  properties:
                    name:
                      description: Name is the McpServer's name.
                      type: string
                    namespace:
                      description: Namespace is the McpServer's namespace.
                      type: string
                    url:
                      description: URL is the address to give to the agent's MCP client.
                      type: string
                  required:
                  - name
                  - namespace
                  - url
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
