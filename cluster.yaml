# A CPU head and up to eight GPU workers on AWS. Set YOUR-BUCKET and follow docs/cluster.md, which has every step
# and says what has been tried. Workers cannot start until you have run its IAM commands.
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
    resources: {CPU: 0}  # it parses, searches and reports; training goes to the workers
    node_config:
      InstanceType: m6i.2xlarge
      # AWS's Ubuntu 22.04 with NVIDIA's driver and Docker, in any region. The head needs permission to look it up.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}  # absa-ray plans by these before any worker is up
    node_config:
      InstanceType: g5.2xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: absa-ray-worker}  # docs/cluster.md makes it, with access to the bucket alone

file_mounts:
  ~/absa-ray: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

# DGL's newest CUDA builds are made for torch 2.4, so this installs the versions that `make test-lowest` tests.
# DGL comes last, because absa-ray brings the CPU-only 1.1.3.
setup_commands:
  - pip install -r ~/absa-ray/lowest.txt ~/absa-ray
  - pip install -r ~/absa-ray/lowest.txt "dgl==2.4.0+cu121" -f https://data.dgl.ai/wheels/torch-2.4/cu121/repo.html
  - absa-ray parser install spacy
head_setup_commands:
  - pip install boto3  # for the autoscaler
worker_setup_commands:  # stop here, rather than train on another back end than was meant
  - python -c "import torch; from absa_ray.models.graphs import choose_backend; choose_backend('dgl', torch.device('cuda'))"

# The dashboard stays on loopback: `ray dashboard cluster.yaml` tunnels to it. These commands stop no earlier Ray,
# so update a running cluster with `ray up --no-restart`.
head_start_ray_commands:
  - ulimit -n 65536; ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
