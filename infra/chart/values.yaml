image:
  # Where you pushed the image that the Dockerfile builds. It is required.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  # With a digest, the tag does not count.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replicas share the work through each release's lock. There is no leader.
replicas: 1

# The flags of `helmq run`, in camel case: `--render-timeout 90s` is `renderTimeout: 90s`.
# systemNamespace is by default the chart's namespace.
settings:
  concurrency: 4
  logFormat: json
  renderMemoryMib: 640

# Of the health checks and the metrics.
port: 9090

# A Secret in the chart's namespace that holds the URLs for notices, one on a line.
notify:
  secretName: ""
  key: urls

rbac:
  # The role is cluster-admin, unless settings.defaultServiceAccount is set.
  create: true
  # With settings.defaultServiceAccount: the other names that a HelmRelease may give as serviceAccountName, or "*" for any.
  otherServiceAccounts: []
  # With settings.defaultServiceAccount: more rules for helmq's own ClusterRole.
  extraRules: []

serviceAccount:
  create: true
  name: ""
  annotations: {}

# operator-sdk kinds. A chart's path starts at /opt/helm, as in an operator's image.
watches:
  # The entries of a watches.yaml.
  entries: []
  # The charts' files, by paths such as helm-charts/nginx/Chart.yaml. Together they may have 1 MiB.
  files: {}
  # In place of files: any volume, which is mounted at /opt/helm/helm-charts.
  volume: {}

resources:
  requests:
    cpu: 50m
    memory: 256Mi
  # The memory limit is by default settings.renderMemoryMib and 384 MiB for helmq itself.
  limits: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}

env: []
extraVolumes: []
extraVolumeMounts: []
podLabels: {}
podAnnotations: {}
# Set one to null where the platform assigns it, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
