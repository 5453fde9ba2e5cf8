{{- /* A chart may hold any kind, and so may grant any right. */}}
{{- if and .Values.rbac.create (not .Values.settings.defaultServiceAccount) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ print (include "helmq.clusterName" .) ":admin" | quote }}
  labels:
    {{- include "helmq.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
subjects:
  - kind: ServiceAccount
    name: {{ include "helmq.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
