{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "helmq.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "helmq.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # The alerts need the metrics of a Pod that is not ready, too.
  publishNotReadyAddresses: true
  selector:
    {{- include "helmq.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.port | int }}, targetPort: http }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "helmq.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "helmq.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # The rules expect the job helmq, and `namespace` to be the release's.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "helmq.selector" . | nindent 6 }}
  endpoints:
    - { port: http, honorLabels: true, interval: {{ quote .Values.serviceMonitor.interval }} }
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "helmq.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "helmq.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "alerts.yaml" | required "this copy of the chart lacks alerts.yaml" | nindent 2 }}
{{- end }}
