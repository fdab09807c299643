# A RayService for KubeRay 1.5.1 or later.
# Build serve/Dockerfile, push the image, and replace YOUR-REGISTRY and YOUR-BUCKET below. Then run:
#   kubectl create serviceaccount absa-ray    # and give it a cloud role that can write to the bucket
#   kubectl create secret generic absa-ray --from-literal=token=...
#   kubectl apply -f serve/rayservice.yaml
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: absa-ray
spec:
  serveConfigV2: |
    http_options:
      host: 0.0.0.0  # a Kubernetes Service cannot reach loopback. With this host, replicas need ABSA_RAY_TOKEN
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
          nodes: [{cpus: 4, count: 8}]  # repeats workerGroupSpecs, because KubeRay deploys before any worker is up
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # KubeRay creates Ray's own token. ABSA_RAY_TOKEN protects the HTTP routes
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template: &pod
        spec:
          serviceAccountName: absa-ray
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
