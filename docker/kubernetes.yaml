apiVersion: apps/v1
kind: Deployment
metadata:
  name: pointserve
spec:
  selector:
    matchLabels: {app: pointserve}
  template:
    metadata:
      labels: {app: pointserve}
    spec:
      # Or the Service below would set POINTSERVE_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: pointserve
          image: pointserve:0.2.0 # Push the image to your registry, and name it here.
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 6Gi}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            failureThreshold: 80
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          lifecycle:
            # Keep serving until the Service has stopped sending requests here.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            - {name: scratch, mountPath: /var/cache/pointserve, subPath: kernels}
      volumes:
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: pointserve
spec:
  selector: {app: pointserve}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: pointserve
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: pointserve}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
