# A Ray Serve config. Start it with `serve run serve/config.yaml`, or on a running cluster with `serve deploy`.
# docs/serving.md lists the settings under `args`. To listen on a host other than loopback, set ABSA_RAY_TOKEN in
# the cluster's environment.
proxy_location: HeadOnly
http_options:
  host: 127.0.0.1
  port: 8000

applications:
  - name: absa-ray
    import_path: absa_ray.serving.app:build
    args:
      models:  # each is a saved model or an experiment's output folder; on a cluster, use absolute paths or URIs
        reviews: runs/demo
      store: runs/serving  # the folder that `absa-ray models` changes with --store; every node must see it
      min_replicas: 1
