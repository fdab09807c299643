"""A real Ray cluster of several nodes on this machine, listening on loopback only.

    python -m tests.local_cluster CPUS [CPUS ...]

starts a node for each number, the head first, and prints its addresses as JSON. It then reads commands:
`kill` ends the newest worker node abruptly, `add CPUS [GPUS]` starts one, and end of input stops them all.
Clients need the same RAY_AUTH_TOKEN_PATH.
"""

import json
import os
import sys
import tempfile
from pathlib import Path


def main(cpus):
    from ray.cluster_utils import Cluster

    from absa_ray.cluster.loopback import prepare_private_head

    with tempfile.TemporaryDirectory() as home:
        os.environ.update(prepare_private_head(Path(home)))
        os.environ["RAY_CLOUD_INSTANCE_ID"] = os.environ.get("HEAD_INSTANCE_ID", "")  # as KubeRay sets it in a pod
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # a job's python
        os.environ.update(RAY_enable_metrics_collection="0")  # metrics and the log monitor only take CPU here
        cluster = Cluster()
        try:
            dashboard = os.environ.get("DASHBOARD_PORT")
            head = cluster.add_node(
                num_cpus=cpus[0],
                include_log_monitor=False,
                include_dashboard=bool(dashboard),
                dashboard_port=int(dashboard or 0) or None,
                dashboard_agent_listen_port=0,  # another Ray on this machine may hold the usual one
            )
            nodes = [cluster.add_node(num_cpus=count, include_log_monitor=False) for count in cpus[1:]]
            print(json.dumps({"address": cluster.address, "dashboard": f"http://{head.webui_url}"}), flush=True)
            for command, *numbers in map(str.split, sys.stdin):
                if command == "kill":
                    cluster.remove_node(nodes.pop(), allow_graceful=False)
                else:
                    sizes = dict(zip(("num_cpus", "num_gpus"), map(int, numbers)))
                    nodes.append(cluster.add_node(**sizes, include_log_monitor=False))
                print("done", flush=True)
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]])
