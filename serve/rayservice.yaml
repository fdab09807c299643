# A KubeRay RayService. Build serve/Dockerfile, push it, and set the image and the bucket. Then:
#   kubectl create secret generic absa-ray --from-literal=token=...
#   kubectl apply -f serve/rayservice.yaml
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: absa-ray
spec:
  serveConfigV2: |
    http_options:
      host: 0.0.0.0  # a Kubernetes Service cannot reach loopback; without the token, replicas refuse to start
      port: 8000
    applications:
      - name: absa-ray
        import_path: absa_ray.serving.app:build
        args:
          models:
            reviews: s3://YOUR-BUCKET/runs/reviews
          store: s3://YOUR-BUCKET/serving
          cpus_per_replica: 4
          min_replicas: 2
          max_replicas: 8
  rayClusterConfig:
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template: &pod
        spec:
          containers:
            - name: ray
              image: YOUR-REGISTRY/absa-ray
              env:
                - name: ABSA_RAY_TOKEN
                  valueFrom: {secretKeyRef: {name: absa-ray, key: token}}
              resources:
                limits: {cpu: "4", memory: 8Gi}
    workerGroupSpecs:
      - groupName: replicas
        replicas: 2
        minReplicas: 2
        maxReplicas: 8
        template: *pod
