# For `serve run serve/config.yaml`, or `serve deploy serve/config.yaml` against a running cluster.
# docs/serving.md lists the args. Any host but loopback needs ABSA_RAY_TOKEN in the cluster's environment.
proxy_location: HeadOnly
http_options:
  host: 127.0.0.1
  port: 8000

applications:
  - name: absa-ray
    import_path: absa_ray.serving.app:build
    args:
      models:  # a bundle or a run, as an absolute path or a URI that the cluster can read
        reviews: ~/absa-ray-runs/demo
      min_replicas: 1
