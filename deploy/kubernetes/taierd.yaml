# One node of taierd, on your own PostgreSQL. docs/kubernetes.md says what to make first, and how to run several.
apiVersion: v1
kind: ConfigMap
metadata:
  name: taierd
  namespace: taierd
data:
  taierd.yaml: |
    timezone: UTC # the first start fixes it
    connections:
      containers: {kubernetes: in-cluster, namespace: taierd-jobs}
---
apiVersion: v1
kind: Service
metadata:
  name: taierd
  namespace: taierd
spec:
  selector:
    app: taierd
  ports:
    - name: api
      port: 8090
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: taierd
  namespace: taierd
spec:
  serviceName: taierd
  replicas: 1
  selector:
    matchLabels:
      app: taierd
  template:
    metadata:
      labels:
        app: taierd
    spec:
      serviceAccountName: taierd
      # The Service's own variables would start with TAIERD_, as settings do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: taierd
          image: taierd # built from the Dockerfile, and pushed to your registry
          args: [serve, --config, /etc/taierd/settings/taierd.yaml]
          env:
            - name: TAIERD_DATA_DIR
              value: /var/lib/taierd/node
          envFrom:
            - secretRef:
                name: taierd # TAIERD_DATABASE and TAIERD_ADMIN_TOKEN
          ports:
            - name: api
              containerPort: 8090
          readinessProbe:
            httpGet: {path: /readyz, port: api}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            # The daemon runs commands as another user, through file capabilities.
            capabilities:
              drop: [ALL]
              add: [SETUID, SETGID]
          volumeMounts:
            - name: data
              mountPath: /var/lib/taierd
            - name: settings
              mountPath: /etc/taierd/settings
      volumes:
        - name: settings
          configMap:
            name: taierd
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi
