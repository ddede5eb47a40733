---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: mcpservers.chokepoint.dev
spec:
  group: chokepoint.dev
  names:
    categories:
    - chokepoint
    kind: McpServer
    listKind: McpServerList
    plural: mcpservers
    singular: mcpserver
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.environment
      name: Environment
      type: string
    - jsonPath: .spec.credential.type
      name: Credential
      type: string
    - jsonPath: .status.url
      name: URL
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
        description: McpServer is an MCP server that agents reach through a proxy,
          which checks every call.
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
            description: Spec is where the server is and how to call it.
            properties:
              credential:
                default:
                  type: SignedToken
                description: Credential is what the server receives. It never receives
                  the person's token or the agent's.
                properties:
                  consent:
                    description: Consent describes the third party where each person
                      grants access.
                    properties:
                      authorizationURL:
                        description: |-
                          AuthorizationURL is where the person grants access. Extra parameters go in its query, such as
                          ?access_type=offline.
                        maxLength: 1024
                        pattern: ^(https://[^/?#@ ]+|http://(localhost|127([.][0-9]{1,3}){3}|\[::1\])(:[0-9]+)?)([/?][^#
                          ]*)?$
                        type: string
                      clientID:
                        description: ClientID is the client's id at the third party.
                        maxLength: 512
                        minLength: 1
                        type: string
                      clientSecretIn:
                        description: |-
                          ClientSecretIn says where the third party expects the secret: Header (HTTP Basic, the default)
                          or Body.
                        enum:
                        - Header
                        - Body
                        type: string
                      clientSecretRef:
                        description: ClientSecretRef holds the client's secret, in
                          this namespace. A public client has none.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      scopes:
                        description: Scopes to ask for.
                        items:
                          description: Scope is one OAuth scope, with no space in
                            it.
                          maxLength: 512
                          pattern: ^[!-~]+$
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      tokenURL:
                        description: TokenURL is where codes and refresh tokens are
                          redeemed.
                        maxLength: 1024
                        pattern: ^(https://[^/?#@ ]+|http://(localhost|127([.][0-9]{1,3}){3}|\[::1\])(:[0-9]+)?)([/?][^#
                          ]*)?$
                        type: string
                    required:
                    - authorizationURL
                    - clientID
                    - tokenURL
                    type: object
                  groups:
                    description: Groups are the only groups of a person that the server
                      is told about. By default none are.
                    items:
                      description: Name is a name that another system chose, such
                        as a person's, a group's or a client's.
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'system: groups are never passed on: remove them'
                      rule: self.all(g, !g.startsWith('system:'))
                  header:
                    description: Header carries the credential. The default is Authorization.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: write a header name in letters, digits, '-', '_' and
                        '.'
                      rule: self.matches('^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                    - message: 'the proxy sets this header itself: choose another'
                      rule: '!self.matches(''(?i)^(host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|content-.*|accept|accept-encoding|last-event-id|mcp-(session-id|protocol-version|method|name|param-.*))$'')'
                  impersonation:
                    description: Impersonation says which headers name the person.
                    properties:
                      groupHeader:
                        description: GroupHeader is sent once for each of the person's
                          groups that credential.groups lists.
                        maxLength: 128
                        type: string
                        x-kubernetes-validations:
                        - message: write a header name in letters, digits, '-', '_'
                            and '.'
                          rule: self.matches('^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                        - message: 'the proxy sets this header itself: choose another'
                          rule: '!self.matches(''(?i)^(host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|content-.*|accept|accept-encoding|last-event-id|mcp-(session-id|protocol-version|method|name|param-.*))$'')'
                      preset:
                        description: |-
                          Preset is Kubernetes (Impersonate-User, Impersonate-Group) or Elasticsearch
                          (es-security-runas-user).
                        enum:
                        - Kubernetes
                        - Elasticsearch
                        type: string
                      userHeader:
                        description: UserHeader carries the person's name.
                        maxLength: 128
                        type: string
                        x-kubernetes-validations:
                        - message: write a header name in letters, digits, '-', '_'
                            and '.'
                          rule: self.matches('^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                        - message: 'the proxy sets this header itself: choose another'
                          rule: '!self.matches(''(?i)^(host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|content-.*|accept|accept-encoding|last-event-id|mcp-(session-id|protocol-version|method|name|param-.*))$'')'
                    type: object
                    x-kubernetes-validations:
                    - message: set either preset, or userHeader with an optional groupHeader
                      rule: 'has(self.preset) ? !has(self.userHeader) && !has(self.groupHeader)
                        : has(self.userHeader)'
                  scheme:
                    description: |-
                      Scheme goes before the credential, with a space. The default is Bearer in the Authorization
                      header, and nothing in any other. "" sends the bare value.
                    maxLength: 64
                    pattern: ^[A-Za-z0-9_-]*$
                    type: string
                  secretKeyRef:
                    description: SecretKeyRef holds the secret of SharedSecret and
                      Impersonation, in this namespace.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  tokenExchange:
                    description: TokenExchange says which token to ask the person's
                      identity provider for.
                    properties:
                      audience:
                        description: Audience is the server's name at the identity
                          provider.
                        maxLength: 512
                        minLength: 1
                        type: string
                      scopes:
                        description: Scopes to ask for.
                        items:
                          description: Scope is one OAuth scope, with no space in
                            it.
                          maxLength: 512
                          pattern: ^[!-~]+$
                          type: string
                        maxItems: 64
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                    x-kubernetes-validations:
                    - message: set audience, scopes or both, so that the token is
                        good for this server only
                      rule: has(self.audience) || has(self.scopes)
                  type:
                    default: SignedToken
                    description: |-
                      Type is SignedToken (a short-lived JWT that names the person and the agent), SharedSecret
                      (one secret for all callers), Impersonation (that secret, and the person's name in a header),
                      TokenExchange (the identity provider's token for the person), Consent (the person's own token
                      at a third party) or None.
                    enum:
                    - SignedToken
                    - SharedSecret
                    - Impersonation
                    - TokenExchange
                    - Consent
                    - None
                    type: string
                type: object
                x-kubernetes-validations:
                - message: secretKeyRef is required for the types SharedSecret and
                    Impersonation, and must be removed for the others
                  rule: has(self.secretKeyRef) == (self.type in ['SharedSecret', 'Impersonation'])
                - message: 'type None sends nothing: remove header and scheme'
                  rule: '!(has(self.header) || has(self.scheme)) || self.type != ''None'''
                - message: 'groups applies to the types SignedToken and Impersonation:
                    remove it'
                  rule: '!has(self.groups) || self.type in [''SignedToken'', ''Impersonation'']'
                - message: 'impersonation, such as {preset: Kubernetes}, is required
                    for type Impersonation, and must be removed for the others'
                  rule: has(self.impersonation) == (self.type == 'Impersonation')
                - message: 'tokenExchange, such as {audience: issues}, is required
                    for type TokenExchange, and must be removed for the others'
                  rule: has(self.tokenExchange) == (self.type == 'TokenExchange')
                - message: consent is required for type Consent, and must be removed
                    for the others
                  rule: has(self.consent) == (self.type == 'Consent')
              environment:
                default: default
                description: 'Environment keeps stages apart: only agents of the same
                  environment reach this server.'
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: write the environment in lower-case letters, digits and
                    '-', such as prod
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                - message: 'environment cannot change, since it is part of the MCP
                    URL: create another McpServer'
                  rule: self == oldSelf
              headers:
                description: Headers are added to every request to the server.
                items:
                  description: Header is a fixed request header.
                  properties:
                    name:
                      description: Name is the header's name.
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: write a header name in letters, digits, '-', '_'
                          and '.'
                        rule: self.matches('^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                      - message: 'the proxy sets this header itself: choose another'
                        rule: '!self.matches(''(?i)^(host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|content-.*|accept|accept-encoding|last-event-id|mcp-(session-id|protocol-version|method|name|param-.*))$'')'
                    secretKeyRef:
                      description: SecretKeyRef takes the value from a Secret in this
                        namespace.
                      properties:
                        key:
                          description: Key is the key in the Secret's data.
                          maxLength: 253
                          minLength: 1
                          type: string
                        name:
                          description: Name is the Secret's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    value:
                      description: Value is the header's value.
                      maxLength: 4096
                      pattern: ^[^\x00-\x1f\x7f]*$
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set one of value and secretKeyRef
                    rule: has(self.value) != has(self.secretKeyRef)
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              proxy:
                description: Proxy tunes the Deployment that checks calls to this
                  server.
                properties:
                  autoscaling:
                    description: Autoscaling lets a HorizontalPodAutoscaler set the
                      number of pods, by CPU.
                    properties:
                      maxReplicas:
                        description: MaxReplicas is the most pods.
                        format: int32
                        maximum: 100
                        type: integer
                      minReplicas:
                        description: MinReplicas is the fewest pods.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      targetCPUPercent:
                        description: TargetCPUPercent is the average CPU use to keep,
                          as a share of the request. The default is 80.
                        format: int32
                        maximum: 100000
                        minimum: 1
                        type: integer
                    required:
                    - maxReplicas
                    - minReplicas
                    type: object
                    x-kubernetes-validations:
                    - message: maxReplicas must be at least minReplicas
                      rule: self.minReplicas <= self.maxReplicas
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are added to the pods. They cannot replace
                      Chokepoint's own.
                    maxProperties: 32
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector limits the nodes that the pods run on.
                    maxProperties: 32
                    type: object
                  priorityClassName:
                    description: PriorityClassName is the pods' priority class.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  replicas:
                    description: Replicas is the number of proxy pods. The installation
                      sets the default.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  resources:
                    description: Resources are the proxy container's requests and
                      limits.
                    properties:
                      limits:
                        description: Limits are the most that the container may use.
                        properties:
                          cpu:
                            allOf:
                            - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            - pattern: ^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$
                            anyOf:
                            - type: integer
                            - type: string
                            description: CPU is such as 500m.
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            allOf:
                            - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            - pattern: ^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$
                            anyOf:
                            - type: integer
                            - type: string
                            description: EphemeralStorage is such as 1Gi.
                            x-kubernetes-int-or-string: true
                          memory:
                            allOf:
                            - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            - pattern: ^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$
                            anyOf:
                            - type: integer
                            - type: string
                            description: Memory is such as 256Mi.
                            x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        description: Requests are what the scheduler reserves.
                        properties:
                          cpu:
                            allOf:
                            - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            - pattern: ^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$
                            anyOf:
                            - type: integer
                            - type: string
                            description: CPU is such as 500m.
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            allOf:
                            - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            - pattern: ^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$
                            anyOf:
                            - type: integer
                            - type: string
                            description: EphemeralStorage is such as 1Gi.
                            x-kubernetes-int-or-string: true
                          memory:
                            allOf:
                            - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            - pattern: ^[0-9]{1,15}([.][0-9]{1,9})?([KMGTP]i|[mkMGTP]|[eE][0-9])?$
                            anyOf:
                            - type: integer
                            - type: string
                            description: Memory is such as 256Mi.
                            x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  tolerations:
                    description: Tolerations let the pods run on tainted nodes.
                    items:
                      description: Toleration is a pod's toleration of a taint.
                      properties:
                        effect:
                          description: Effect is the taint's effect. By default all
                            are tolerated.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: Key is the taint's key.
                          type: string
                        operator:
                          description: Operator is Equal, the default, or Exists.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        tolerationSeconds:
                          description: TolerationSeconds is how long a NoExecute taint
                            is tolerated.
                          format: int64
                          type: integer
                        value:
                          description: Value is the taint's value.
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - message: set one of replicas and autoscaling
                  rule: '!has(self.replicas) || !has(self.autoscaling)'
              requirePerson:
                description: |-
                  RequirePerson refuses services and ServiceAccounts. Impersonation, TokenExchange and Consent
                  always do.
                type: boolean
              sharedWith:
                description: |-
                  SharedWith lets Agents of other namespaces use this server, and sets the most that they may
                  be granted. Entries add up.
                items:
                  description: Share opens a server to other namespaces.
                  properties:
                    namespaceSelector:
                      description: NamespaceSelector picks namespaces by label. It
                        may not be empty.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-validations:
                      - message: 'an empty selector would share with everyone: name
                          a label, or to mean that, match on kubernetes.io/metadata.name
                          with operator Exists'
                        rule: (has(self.matchLabels) && self.matchLabels.size() >
                          0) || (has(self.matchExpressions) && self.matchExpressions.size()
                          > 0)
                    namespaces:
                      description: Namespaces are the names of the namespaces.
                      items:
                        description: NamespaceName is the name of a namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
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
                  type: object
                  x-kubernetes-validations:
                  - message: set one of namespaces and namespaceSelector
                    rule: has(self.namespaces) != has(self.namespaceSelector)
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              timeout:
                description: |-
                  Timeout is the longest that a call may take, such as "30s". The default is 2h. Standing
                  streams are not bound by it.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write timeout in h, m, s or ms, such as 30s, and make it
                    more than zero
                  rule: self.matches('^([0-9]{1,5}([.][0-9]{1,3})?(h|m|s|ms))+$')
                    && duration(self) > duration('0s')
              tls:
                description: TLS sets how the server's certificate is verified.
                properties:
                  caBundle:
                    description: CABundle holds the PEM certificates to trust, in
                      place of the system's.
                    maxLength: 262144
                    type: string
                    x-kubernetes-validations:
                    - message: give caBundle as PEM text, not in base64
                      rule: self.contains('-----BEGIN CERTIFICATE-----')
                type: object
              url:
                description: URL is the server's Streamable HTTP endpoint, such as
                  http://issues.payments.svc:8000/mcp.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: write an http or https URL with no user or fragment, such
                    as http://issues.payments.svc:8000/mcp; put secrets in credential
                  rule: self.matches('^https?://[^/?#@ ]+([/?][^# ]*)?$') && isURL(self)
            required:
            - url
            type: object
            x-kubernetes-validations:
            - message: 'the credential already uses this header: remove it from headers,
                or set credential.type to None'
              rule: '!has(self.headers) || !has(self.credential) || self.credential.type
                == ''None'' || self.headers.all(h, h.name.lowerAscii() != (has(self.credential.header)
                ? self.credential.header.lowerAscii() : ''authorization''))'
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
              instructions:
                description: Instructions describes the server's instructions, if
                  it has any.
                properties:
                  digest:
                    description: Digest identifies the text now offered.
                    type: string
                  state:
                    description: State is Approved, Pending or Changed. Only approved
                      instructions are passed on.
                    enum:
                    - Approved
                    - Pending
                    - Changed
                    - Rejected
                    type: string
                required:
                - digest
                - state
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              policyRevision:
                description: PolicyRevision identifies the policy now written. Audit
                  lines carry it.
                type: string
              proxyKeys:
                description: ProxyKeys are the proxy's public keys, each a JWK in
                  JSON. The token service publishes them.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              proxyURL:
                description: |-
                  ProxyURL is the proxy's address inside the cluster. It saves a hop, and takes only tokens
                  that were asked for with resource set to url.
                type: string
              tools:
                description: Tools are the tools that the server now offers.
                items:
                  description: ToolStatus is one tool that a server offers.
                  properties:
                    digest:
                      description: Digest identifies the definition now offered.
                      type: string
                    name:
                      description: Name is the tool's name.
                      type: string
                    state:
                      description: |-
                        State is Approved, Pending (never reviewed), Changed (approved with another definition) or
                        Rejected. Only approved tools can be seen and called.
                      enum:
                      - Approved
                      - Pending
                      - Changed
                      - Rejected
                      type: string
                  required:
                  - digest
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              upstreamToken:
                description: UpstreamToken is what the server should verify, for the
                  credential type SignedToken.
                properties:
                  audience:
                    description: Audience is their aud claim.
                    type: string
                  issuer:
                    description: Issuer is their iss claim.
                    type: string
                  jwksURL:
                    description: JWKSURL serves the keys that sign them.
                    type: string
                required:
                - audience
                - issuer
                - jwksURL
                type: object
              url:
                description: URL is the address to give to MCP clients.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
