{{- /* Each release acts as a ServiceAccount of its own namespace, so helmq itself writes no object of a chart. */}}
{{- if and .Values.rbac.create .Values.settings.defaultServiceAccount }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "helmq.clusterName" . | quote }}
  labels:
    {{- include "helmq.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
    {{- if not (has "*" .Values.rbac.otherServiceAccounts) }}
    resourceNames: {{ prepend .Values.rbac.otherServiceAccounts .Values.settings.defaultServiceAccount | toJson }}
    {{- end }}
  # The watcher follows resources, their inputs, and whatever kinds the charts hold.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets, configmaps, namespaces, serviceaccounts, resourcequotas]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create, patch]
    resourceNames:
      - releaserecords.helmq.dev
      - helmcharts.helm.cattle.io
      - helmchartconfigs.helm.cattle.io
      - helmreleases.helm.toolkit.fluxcd.io
      {{- range list "helmrepositories" "ocirepositories" "gitrepositories" "helmcharts" "buckets" }}
      - {{ . }}.source.toolkit.fluxcd.io
      {{- end }}
      {{- range .Values.watches.entries }}
      - {{ print (include "helmq.plural" .kind) "." .group | quote }}
      {{- end }}
  # patch is for the finalizer and the status.
  - apiGroups: [helm.cattle.io, helm.toolkit.fluxcd.io]
    resources: [helmcharts, helmcharts/status, helmreleases, helmreleases/status]
    verbs: [get, patch]
  - apiGroups: [helm.cattle.io, source.toolkit.fluxcd.io]
    resources: [helmchartconfigs, helmrepositories, ocirepositories, gitrepositories, helmcharts, buckets, externalartifacts]
    verbs: [get]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmrepositories/status, ocirepositories/status, gitrepositories/status, helmcharts/status]
    verbs: [update]
  # The HelmCharts that helm-controller made, and those that helmq makes to have source-controller fetch a chart.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmcharts]
    verbs: [create, patch, delete]
  # Flux's artifacts, where a NetworkPolicy bars the direct way.
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["http:source-controller:80", "http:source-watcher:80"]
    verbs: [get]
  {{- range .Values.watches.entries }}
  {{- $plural := include "helmq.plural" .kind }}
  - apiGroups: [{{ quote .group }}]
    resources: [{{ quote $plural }}, {{ print $plural "/status" | quote }}]
    verbs: [get, patch]
  {{- end }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "helmq.clusterName" . | quote }}
  labels:
    {{- include "helmq.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "helmq.clusterName" . | quote }} }
subjects:
  - kind: ServiceAccount
    name: {{ include "helmq.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "helmq.name" . }}
  namespace: {{ include "helmq.systemNamespace" . | quote }}
  labels:
    {{- include "helmq.labels" . | nindent 4 }}
rules:
  - apiGroups: [helmq.dev]
    resources: [releaserecords]
    verbs: [get, create, update, delete]
  # The claims and the heartbeat.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch, delete]
  # The pauses, what is known of sources, and the notices that wait.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "helmq.name" . }}
  namespace: {{ include "helmq.systemNamespace" . | quote }}
  labels:
    {{- include "helmq.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "helmq.name" . }} }
subjects:
  - kind: ServiceAccount
    name: {{ include "helmq.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
