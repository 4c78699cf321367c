# A CPU head and up to eight GPU workers on AWS, which come when a job asks for GPUs. See docs/running.md.
#   python -m pip wheel --no-deps --wheel-dir dist . && ray up ray_cluster.yaml
cluster_name: sigmavortex
max_workers: 8
idle_timeout_minutes: 10

# `ray up` ships this machine's token (`ray get-auth-token --generate`). Without it no one can submit code.
auth_mode: token

provider:
  type: aws
  region: us-west-2
  availability_zone: us-west-2a,us-west-2b
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 16}
    node_config:
      InstanceType: r6i.4xlarge
      # AWS's current Ubuntu 24.04 with NVIDIA's driver. Ray's own default is Ubuntu 18.04, where torch does not install.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      # Both profiles come from ray_cluster_roles.yaml.
      IamInstanceProfile: {Name: sigmavortex-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3}
  gpu_worker:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1}
    node_config:
      InstanceType: g5.4xlarge
      BlockDeviceMappings: *disk
      ImageId: *image
      IamInstanceProfile: {Name: sigmavortex-worker}

file_mounts:
  ~/dist: dist
  ~/constraints.txt: constraints.txt

# Every node needs the same Python and the same Ray.
setup_commands:
  - test -x ~/uv/bin/uv || python3 -m pip install --target ~/uv uv
  - test -d ~/venv || ~/uv/bin/uv venv --python 3.11.7 ~/venv
  - >-
    ~/uv/bin/uv pip install --python ~/venv --constraint ~/constraints.txt --reinstall-package sigmavortex
    'ray[default]==2.61.0' boto3 ~/dist/sigmavortex-*.whl
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH AWS_DEFAULT_REGION=us-west-2' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076
    --autoscaling-config=~/ray_bootstrap_config.yaml --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
