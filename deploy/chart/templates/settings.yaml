{{- range include "logitd.models" . | fromJsonArray }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .id }}
  labels: {{ toJson .labels }}
data:
  logitd.toml: | {{- toToml .settings | trim | nindent 4 }}
{{- end }}
