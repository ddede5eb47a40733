---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: identityproviders.chokepoint.dev
spec:
  group: chokepoint.dev
  names:
    categories:
    - chokepoint
    kind: IdentityProvider
    listKind: IdentityProviderList
    plural: identityproviders
    shortNames:
    - idp
    singular: identityprovider
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.issuer
      name: Issuer
      type: string
    - jsonPath: .spec.preset
      name: Preset
      priority: 1
      type: string
    - jsonPath: .spec.prefix
      name: Prefix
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
        description: IdentityProvider is an OIDC provider whose tokens say which person
          an agent works for.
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
            description: Spec is the provider's settings.
            properties:
              allow:
                description: |-
                  Allow lists which namespaces may get which upstream tokens for this provider's people. With
                  no entry, none may.
                items:
                  description: |-
                    UpstreamAllowance lets the servers of some namespaces get upstream tokens. One entry must cover
                    all that a server asks for.
                  properties:
                    audiences:
                      description: Audiences that TokenExchange servers may ask for.
                      items:
                        description: Name is a name that another system chose, such
                          as a person's, a group's or a client's.
                        maxLength: 512
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                    consentEndpoints:
                      description: ConsentEndpoints are the exact authorization and
                        token URLs that Consent servers may use.
                      items:
                        description: EndpointURL is an https URL, or an http one on
                          loopback.
                        maxLength: 1024
                        pattern: ^(https://[^/?#@ ]+|http://(localhost|127([.][0-9]{1,3}){3}|\[::1\])(:[0-9]+)?)([/?][^#
                          ]*)?$
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    namespaces:
                      description: Namespaces whose McpServers this entry covers.
                      items:
                        description: NamespaceName is the name of a namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    scopes:
                      description: Scopes that TokenExchange and Consent servers may
                        ask for.
                      items:
                        description: Scope is one OAuth scope, with no space in it.
                        maxLength: 512
                        pattern: ^[!-~]+$
                        type: string
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - namespaces
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              audiences:
                description: Audiences are whom people's tokens are issued to. A token
                  must name one of them in aud.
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
                - message: 'audiences may not be empty: name the aud claim of people''s
                    tokens, such as chokepoint'
                  rule: self.size() > 0
              blocked:
                description: |-
                  Blocked are names, with their prefix, that are refused at once and everywhere, whatever
                  their token says.
                items:
                  description: Name is a name that another system chose, such as a
                    person's, a group's or a client's.
                  maxLength: 512
                  minLength: 1
                  type: string
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
              claims:
                description: Claims overrides where the preset looks for a person's
                  name and groups.
                properties:
                  displayName:
                    description: DisplayName is the claim that Incidents show beside
                      the subject.
                    maxLength: 512
                    minLength: 1
                    type: string
                  groups:
                    description: Groups is the claim that lists a person's groups.
                    maxLength: 512
                    minLength: 1
                    type: string
                  subject:
                    description: Subject is the claim that names a person. "email"
                      needs email_verified to be true.
                    maxLength: 512
                    minLength: 1
                    type: string
                type: object
              client:
                description: |-
                  Client is Chokepoint's own registration at the provider. TokenExchange servers need it to
                  exchange tokens, and Consent servers to sign people in.
                properties:
                  id:
                    description: ID is the client id.
                    maxLength: 512
                    minLength: 1
                    type: string
                  keyID:
                    description: KeyID is the kid header of those assertions.
                    maxLength: 512
                    minLength: 1
                    type: string
                  privateKeyRef:
                    description: |-
                      PrivateKeyRef holds an RSA or P-256 key in PEM, to sign client assertions with. For Entra,
                      put its certificate in the same value.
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
                  secretIn:
                    description: |-
                      SecretIn says where the provider expects the secret: Header (HTTP Basic) or Body. The default
                      is Body for Entra and Auth0, and Header for the others.
                    enum:
                    - Header
                    - Body
                    type: string
                  secretKeyRef:
                    description: SecretKeyRef holds the client secret.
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
                  subjectTokenType:
                    description: |-
                      SubjectTokenType replaces the access token type in exchanges. For Auth0 it selects a Custom
                      Token Exchange profile.
                    maxLength: 512
                    minLength: 1
                    type: string
                required:
                - id
                type: object
                x-kubernetes-validations:
                - message: set one of secretKeyRef and privateKeyRef
                  rule: has(self.secretKeyRef) != has(self.privateKeyRef)
              insecure:
                description: |-
                  Insecure allows an http issuer that is not on loopback. Whoever can alter that traffic can
                  then pose as anyone.
                type: boolean
              issuer:
                description: |-
                  Issuer is the iss claim of the provider's tokens, exactly. Its keys are found by OIDC
                  discovery. No two providers may share an issuer: the older one stays in force.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: write the issuer as a URL with no user, query or fragment,
                    such as https://login.example.com/realms/ops
                  rule: self.matches('^https?://[^/?#@ ]+(/[^?# ]*)?$')
              prefix:
                description: |-
                  Prefix goes before the names of this provider's people, groups and services, such as
                  "partner:". No two providers may share one, the empty one included.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: 'system: and service: are reserved: choose another prefix,
                    such as partner:'
                  rule: '!self.startsWith(''system:'') && !self.startsWith(''service:'')'
              preset:
                default: Generic
                description: Preset sets claims, serviceWhen and the dialect of token
                  exchange for a known provider.
                enum:
                - Generic
                - Keycloak
                - Entra
                - Okta
                - Auth0
                type: string
              serviceWhen:
                description: |-
                  ServiceWhen overrides the preset's test for a service's token. It is CEL over claims, such
                  as: has(claims.client_id) && claims.sub == claims.client_id. If it fails, the token is refused.
                maxLength: 4096
                minLength: 1
                type: string
              tls:
                description: TLS sets how the provider's certificate is verified.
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
            required:
            - audiences
            - issuer
            type: object
            x-kubernetes-validations:
            - message: 'use an https issuer; http works only on loopback, or with
                insecure: true'
              rule: self.issuer.startsWith('https://') || (has(self.insecure) && self.insecure)
                || self.issuer.matches('^http://(localhost|127([.][0-9]{1,3}){3}|\\[::1\\])(:[0-9]+)?(/.*)?$')
            - message: 'prefix cannot change, since Delegations name people by it:
                create another IdentityProvider'
              rule: '(has(self.prefix) ? self.prefix : "") == (has(oldSelf.prefix)
                ? oldSelf.prefix : "")'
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
    served: true
    storage: true
    subresources:
      status: {}
