# SQLite needs a disk's own file system, so do not use a storage class such as NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: foldstack
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
