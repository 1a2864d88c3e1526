{{- $labels := include "logitd.labels" . | fromYaml | toJson }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-metrics
  labels: {{ $labels }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # their metrics matter most
  selector: {{ $labels }}
  ports:
    - {name: http, port: 9464, targetPort: http}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ merge (fromJson $labels) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{ $labels }}
  endpoints:
    - {port: http, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
