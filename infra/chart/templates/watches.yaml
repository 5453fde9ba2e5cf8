{{- if .Values.watches.entries }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "helmq.name" . }}-watches
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "helmq.labels" . | nindent 4 }}
data:
  watches.yaml: {{ toYaml .Values.watches.entries | toJson }}
  {{- /* A key can hold no slash. */}}
  {{- range $path, $text := .Values.watches.files }}
  {{ sha256sum $path | quote }}: {{ toJson $text }}
  {{- end }}
{{- end }}
