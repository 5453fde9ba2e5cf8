apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "helmq.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "helmq.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas | int }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "helmq.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "helmq.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* helmq reads the file when it starts. */}}
        {{- merge (dict "helmq.dev/watches" (toJson .Values.watches | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "helmq.serviceAccount" . | quote }}
      enableServiceLinks: false
      # Each rollout saves its place first.
      terminationGracePeriodSeconds: 60
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: helmq
          image: {{ include "helmq.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "helmq.args" . | nindent 12 }}
          {{- if or .Values.notify.secretName .Values.env }}
          env:
            {{- with .Values.notify.secretName }}
            - name: HELMQ_NOTIFY
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: {{ quote $.Values.notify.key }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.port | int }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            {{- $limit := dict "memory" (print (add (.Values.settings.renderMemoryMib | default 640 | int) 384) "Mi") }}
            {{- merge (deepCopy .Values.resources) (dict "limits" $limit) | toYaml | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if and .Values.watches.entries .Values.watches.volume }}
            - { name: watches, mountPath: /opt/helm/watches.yaml, subPath: watches.yaml, readOnly: true }
            - { name: charts, mountPath: /opt/helm/helm-charts, readOnly: true }
            {{- else if .Values.watches.entries }}
            - { name: watches, mountPath: /opt/helm, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if .Values.watches.entries }}
        - name: watches
          configMap:
            name: {{ include "helmq.name" . }}-watches
            items:
              - { key: watches.yaml, path: watches.yaml }
              {{- range $path, $_ := .Values.watches.files }}
              - { key: {{ sha256sum $path | quote }}, path: {{ quote $path }} }
              {{- end }}
        {{- with .Values.watches.volume }}
        - {{ merge (dict "name" "charts") . | toJson }}
        {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
