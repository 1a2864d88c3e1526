{{- range $model := include "logitd.models" . | fromJsonArray }}
{{- range $part, $role := dict "learner" "learn" "server" "serve" }}
{{- $own := get $model $part }}
{{- $labels := merge (dict "app.kubernetes.io/component" $part) $model.labels }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $model.id }}-{{ $part }}
  labels: {{ toJson $labels }}
spec:
  {{- if not (dig "scaleOnLag" "enabled" false $own) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ toJson $labels }}
      annotations:
        checksum/settings: {{ toJson $model.settings | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables could pass for settings
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ toJson $labels }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: logitd
          image: {{ $own.image | default $.Values.image | quote }}
          args: [run, --role={{ $role }}, --http=0.0.0.0:9464, --config=/etc/logitd/logitd.toml]
          {{- with $model.secretSettings }}
          env:
            {{- range $setting, $reference := . }}
            - name: LOGITD_{{ upper $setting }}
              valueFrom:
                secretKeyRef: {{ toJson $reference }}
            {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/logitd, readOnly: true}
            {{- range $number, $secret := $model.secretFiles }}
            - {name: secret-{{ $number }}, mountPath: /run/secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $model.id }}}
        {{- range $number, $secret := $model.secretFiles }}
        - name: secret-{{ $number }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $model.id }}-{{ $part }}
  labels: {{ toJson $labels }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $labels }}
{{- end }}
{{- end }}
