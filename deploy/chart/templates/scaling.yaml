{{- range $model := include "logitd.models" . | fromJsonArray }}
{{- with $model.server.scaleOnLag }}
{{- if .enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $model.id }}
  labels: {{ toJson $model.labels }}
spec:
  scaleTargetRef: {name: {{ $model.id }}-server}
  minReplicaCount: {{ $model.server.replicas }}
  maxReplicaCount: {{ .maxReplicas }}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ quote $model.settings.kafka }}
        consumerGroup: logitd.{{ $model.name }}.servers
        topic: {{ $model.settings.requests_topic | default (printf "logitd.%s.requests" $model.name) | quote }}
        lagThreshold: {{ int64 .requestsPerReplica | quote }}
        offsetResetPolicy: earliest
      {{- with .authenticationRef }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
