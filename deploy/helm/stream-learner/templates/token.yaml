{{- if and .Values.http.predict (not .Values.http.tokenSecret) }}
{{- $name := include "stream-learner.tokenSecret" . }}
{{- /* An upgrade keeps the token that clients already have. */}}
{{- $kept := dig "data" "token" "" (lookup "v1" "Secret" .Release.Namespace $name) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "stream-learner.labels" . | nindent 4 }}
data:
  token: {{ $kept | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
