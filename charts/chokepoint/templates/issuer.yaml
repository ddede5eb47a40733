{{- if .Values.tls.enabled }}
{{- include "chokepoint.requireAPI" (list . "cert-manager.io/v1" "cert-manager is not installed in this cluster, and Chokepoint needs it for TLS. Install it first (https://cert-manager.io/docs/installation/), or set tls.enabled=false if a service mesh encrypts the traffic.") }}
{{- if not .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-ca") | nindent 2 }}
  # cert-manager can be set to delete a Secret along with its Certificate.
  annotations:
    {{- include "chokepoint.keep" . | nindent 4 }}
spec:
  isCA: true
  commonName: Chokepoint CA
  secretName: chokepoint-ca
  duration: 87600h0m0s
  renewBefore: 43800h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    # With the same key and name, a ca.crt that an agent already holds verifies what the renewed CA signs.
    rotationPolicy: Never
  issuerRef: {group: cert-manager.io, kind: Issuer, name: chokepoint-self-signed}
---
# Namespaced, so that no tenant can ask it for a certificate.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "chokepoint.metadata" (list . "chokepoint-ca") | nindent 2 }}
spec:
  ca: {secretName: chokepoint-ca}
{{- end }}
{{- end }}
