import type { Files } from './chart-servers.ts';

/** One ConfigMap, named after the release, whose `types` key has a line for each value: its path, Go type and text. */
export const typesChart: Files = {
  'templates/_walk.tpl': `{{- define "walk" }}
{{- if and (or (kindIs "map" .value) (kindIs "slice" .value)) .value }}
{{- range $key, $item := .value }}{{ include "walk" (dict "path" (printf "%s/%v" $.path $key) "value" $item) }}{{ end }}
{{- else }}{{ printf "%s %T %v\\n" .path .value .value }}{{ end }}
{{- end }}`,
  'templates/types.yaml': `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  types: {{ include "walk" (dict "path" "" "value" .Values) | quote }}
`,
};
