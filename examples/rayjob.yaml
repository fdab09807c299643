# A KubeRay RayJob: one grid on autoscaling GPU workers. Build serve/Dockerfile, push it, and set the image and the
# bucket, which the pods' service account must be able to write. Then: kubectl apply -f examples/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: absa-ray-ablation
spec:
  entrypoint: python -m absa_ray.ablate gdd --data rest14 --out s3://YOUR-BUCKET/runs/gdd-rest14
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # the same command goes on where it stopped
  rayClusterSpec:
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: ray
              image: YOUR-REGISTRY/absa-ray
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: ray
                image: YOUR-REGISTRY/absa-ray
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
