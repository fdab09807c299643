# A CPU head and up to eight GPU workers on AWS. Replace YOUR-BUCKET and follow docs/cluster.md, which has every step
# and says what has been tried. No worker can start until you have run the IAM commands on that page.
cluster_name: absa-ray
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-cu121
  container_name: absa-ray
  run_options:
    - --env ABSA_RAY_STORAGE=s3://YOUR-BUCKET/runs
    - --env RAY_ADDRESS=auto

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # keeps training off the head, which only parses, runs the search and writes reports
    node_config:
      InstanceType: m6i.2xlarge
      # AWS's Ubuntu 22.04 image with NVIDIA's driver and Docker. This name works in any region, but the head
      # needs permission to look it up.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}  # absa-ray plans its runs from these numbers before any worker is up
    node_config:
      InstanceType: g5.2xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: absa-ray-worker}  # created in docs/cluster.md; it can reach only the bucket

file_mounts:
  ~/absa-ray: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

# DGL's newest CUDA builds are made for torch 2.4, so this installs the versions that `make test-lowest` tests.
# DGL's CUDA build is installed last, to replace the CPU-only DGL 1.1.3 that absa-ray depends on.
setup_commands:
  - pip install -r ~/absa-ray/lowest.txt ~/absa-ray
  - pip install -r ~/absa-ray/lowest.txt "dgl==2.4.0+cu121" -f https://data.dgl.ai/wheels/torch-2.4/cu121/repo.html
  - absa-ray parser install spacy
head_setup_commands:
  - pip install boto3  # for the autoscaler
worker_setup_commands:  # fail the set-up if DGL cannot use the GPU, so that no run falls back to plain torch
  - python -c "import torch; from absa_ray.models.graphs import choose_backend; choose_backend('dgl', torch.device('cuda'))"

# The dashboard listens only on loopback, and `ray dashboard cluster.yaml` opens a tunnel to it. These commands do
# not stop a Ray that is already running, so update a running cluster with `ray up --no-restart`.
head_start_ray_commands:
  - ulimit -n 65536; ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
