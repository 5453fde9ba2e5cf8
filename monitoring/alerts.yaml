# Prometheus alert rules for `helmq run --listen`. docs/operations.md says what to do about each.
# They expect the scrape job to be named helmq, with honor_labels, so that `namespace` is the release's.
groups:
  - name: helmq-releases
    rules:
      - alert: HelmqReleaseFailed
        expr: max without (instance, pod, state, failure, step) (helmq_release_failing{state="Failed"})
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has failed, and its retries are spent.'
          description: 'Run: helmq explain {{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}'

      - alert: HelmqReleaseStuck
        expr: max without (instance, pod, state, failure, step) (helmq_release_failing{state=~"Retrying|Blocked"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has been blocked or retrying for 15 minutes.'
          description: 'Run: helmq explain {{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}'

      - alert: HelmqReleaseUnhealthy
        expr: max without (instance, pod, state) (helmq_release_unhealthy{state!~"Failed|Suspended|Disowned"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has been unhealthy for 5 minutes.'
          description: 'Run: helmq status {{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}'

      - alert: HelmqHeldTooLong
        expr: time() - min without (instance, pod) (helmq_oldest_hold_timestamp_seconds) > 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: 'A {{ $labels.hold }} has been holding releases for {{ $value | humanizeDuration }}.'
          description: 'Run: helmq doctor'

      - alert: HelmqReleasesUnserved
        expr: sum without (health) (helmq_releases{state="Unserved"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'helmq no longer serves the kind of {{ $value }} releases.'
          description: 'Run: helmq list -A --state unserved'

  - name: helmq-controller
    rules:
      - alert: HelmqDown
        expr: absent(up{job="helmq"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus has not reached helmq for 5 minutes.
          description: 'Run: helmq doctor'

      - alert: HelmqWatcherSilent
        expr: time() - helmq_watcher_heartbeat_timestamp_seconds > 90
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: helmq cannot reach its cluster or its queue, so changes go unseen.
          description: 'Run: helmq doctor'

      - alert: HelmqWatchFailing
        expr: helmq_watcher_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'helmq cannot watch {{ $labels.resource }}.'
          description: 'Run: helmq doctor'

      - alert: HelmqQueueBehind
        expr: helmq_queue_oldest_message_age_seconds > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'A message has waited {{ $value | humanizeDuration }} for a worker.'
          description: 'Run: helmq doctor'

      - alert: HelmqReceiverFailing
        expr: helmq_receiver_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'helmq cannot deliver to {{ $labels.receiver }}.'
          description: 'Run: helmq doctor'
