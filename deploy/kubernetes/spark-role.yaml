# What Spark's cluster mode needs besides role.yaml: spark-submit makes the driver, and the driver makes its executors.
# Whoever can make a pod can read the Secrets of its namespace, so Spark gets a namespace of its own.
apiVersion: v1
kind: Namespace
metadata:
  name: taierd-spark
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spark
  namespace: taierd-spark
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spark
  namespace: taierd-spark
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [create, get, list, watch, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spark
  namespace: taierd-spark
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: spark
subjects:
  - kind: ServiceAccount
    name: taierd
    namespace: taierd
  - kind: ServiceAccount
    name: spark
    namespace: taierd-spark
