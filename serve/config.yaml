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
      models:  # each a bundle or a run; on a cluster, an absolute path or a URI
        reviews: runs/demo
      store: runs/serving  # for `absa-ray models --store`; every node must see it
      min_replicas: 1
