{{/* Each model over the defaults, with the name and labels of its objects, as a JSON list. */}}
{{- define "logitd.models" -}}
{{- $models := list }}
{{- range .Values.models }}
  {{- $defaults := pick $.Values "settings" "secretSettings" "secretFiles" "learner" "server" }}
  {{- $model := mergeOverwrite (deepCopy $defaults) (deepCopy .) }}
  {{- $_ := set $model.settings "model" .name }}
  {{- $full := printf "%s-%s" $.Release.Name .name }}
  {{- $tidy := $full | lower | replace "_" "-" | trunc 45 | trimSuffix "-" }}
  {{- $_ := set $model "id" (eq $tidy $full | ternary $full (printf "%s-%s" $tidy (sha256sum $full | trunc 6))) }}
  {{- $_ := set $model "labels" (include "logitd.labels" $ | fromYaml | merge (dict "logitd/model" .name)) }}
  {{- $models = append $models $model }}
{{- end }}
{{- toJson $models }}
{{- end }}

{{- define "logitd.labels" -}}
app.kubernetes.io/name: logitd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
