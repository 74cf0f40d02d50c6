apiVersion: v1
kind: Service
metadata:
  name: foldstack
spec:
  selector: {app.kubernetes.io/name: foldstack}
  ports:
    - {name: http, port: 8000, targetPort: http}
