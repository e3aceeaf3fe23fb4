# What taierd needs in order to run tasks as Jobs. Those get a namespace of their own, since a pod can mount any Secret
# of its namespace, and the daemon's hold the database's password.
apiVersion: v1
kind: Namespace
metadata:
  name: taierd
---
apiVersion: v1
kind: Namespace
metadata:
  name: taierd-jobs
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: taierd
  namespace: taierd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: taierd
  namespace: taierd-jobs
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods, events]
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
  name: taierd
  namespace: taierd-jobs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: taierd
subjects:
  - kind: ServiceAccount
    name: taierd
    namespace: taierd
