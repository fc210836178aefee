# For the Dask operator. It expects two secrets in its namespace:
#   krein-tls  with ca.crt, tls.crt and tls.key, as cert-manager makes them
#   krein-s3   with the AWS_* variables of the store
# A job's pod mounts both, has the label below, and uses scheduler = "tls://krein-scheduler:8786".
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: krein
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: scheduler
          image: krein:0.1.0
          args:
            - dask
            - scheduler
            - --protocol=tls
            - --port=8786
            - --tls-ca-file=/tls/ca.crt
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          ports:
            - {name: tcp-comm, containerPort: 8786}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          volumeMounts: &tls-mount
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes: &tls-volume
        - name: tls
          secret: {secretName: krein-tls}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: krein, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm}
  worker:
    replicas: 4
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: krein:0.1.0
          args:
            - dask
            - worker
            - tls://krein-scheduler:8786
            - --name=$(DASK_WORKER_NAME)
            - --nthreads=4
            - --tls-ca-file=/tls/ca.crt
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          envFrom:
            - secretRef: {name: krein-s3}
          resources:
            requests: {cpu: "4", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts: *tls-mount
      volumes: *tls-volume
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: krein
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: krein}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: krein}
        - podSelector:
            matchLabels: {krein/client: "true"}
