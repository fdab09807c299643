# A RayJob for KubeRay 1.5.1 or later: it runs one ablation, on GPU workers that start on demand.
# Build serve/Dockerfile, push the image, and replace YOUR-REGISTRY and YOUR-BUCKET below. Then run:
#   kubectl create serviceaccount absa-ray    # and give it a cloud role that can write to the bucket
#   kubectl apply -f examples/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: absa-ray-ablation
spec:
  # KubeRay does not tell a job which nodes it may start, so resources.nodes repeats workerGroupSpecs.
  entrypoint: >-
    python -m absa_ray.ablate gdd --data rest14 --out s3://YOUR-BUCKET/runs/gdd-rest14
    --set "resources.nodes=[{cpus: 4, gpus: 1, count: 8}]"
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # a retry resumes where the job stopped
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # Ray needs a token to start, and this makes KubeRay create one
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          serviceAccountName: absa-ray
          restartPolicy: Never
          containers:
            - name: ray
              image: YOUR-REGISTRY/absa-ray
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        template:
          spec:
            serviceAccountName: absa-ray
            restartPolicy: Never
            containers:
              - name: ray
                image: YOUR-REGISTRY/absa-ray
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
