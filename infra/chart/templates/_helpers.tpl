{{- define "helmq.name" -}}
{{- contains "helmq" .Release.Name | ternary .Release.Name (print .Release.Name "-helmq") | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- /* For objects that have no namespace. */}}
{{- define "helmq.clusterName" -}}
{{ include "helmq.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "helmq.systemNamespace" -}}
{{- .Values.settings.systemNamespace | default .Release.Namespace -}}
{{- end }}

{{- define "helmq.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "helmq.name" .) -}}
{{- end }}

{{- define "helmq.selector" -}}
app.kubernetes.io/name: helmq
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- /* helmq uninstall finds the chart's objects by the last of these. */}}
{{- define "helmq.labels" -}}
{{ include "helmq.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helmq.dev/system-namespace: {{ include "helmq.systemNamespace" . | quote }}
{{- end }}

{{- define "helmq.image" -}}
{{- $repository := required "set image.repository to where you pushed helmq's image" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{- define "helmq.args" -}}
- run
- --init
- --listen=:{{ .Values.port | int }}
{{- $settings := merge (dict "systemNamespace" (include "helmq.systemNamespace" .)) .Values.settings }}
{{- if .Values.watches.entries }}
- --watches=/opt/helm/watches.yaml
{{- end }}
{{- range $name, $value := $settings }}
{{- $flag := print "--" (regexReplaceAll "([A-Z])" $name "-${1}" | lower) }}
{{- if kindIs "bool" $value }}
{{- if $value }}
- {{ $flag }}
{{- end }}
{{- else }}
{{- /* Kubernetes would expand $(NAME), and Go would print a large number with an exponent. */}}
- {{ print $flag "=" (kindIs "string" $value | ternary (toString $value) (toString (int64 $value))) | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- /* The plural that helmq init gives a kind of the watches file. */}}
{{- define "helmq.plural" -}}
{{- $word := lower . -}}
{{- regexMatch "(s|x|z|ch|sh)$" $word | ternary (print $word "es") (print (regexReplaceAll "([^aeiou])y$" $word "${1}ie") "s") -}}
{{- end }}
