#!/usr/bin/env bash
#SBATCH --job-name=sigmavortex
#SBATCH --nodes=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --mem=200G
#SBATCH --time=08:00:00
#SBATCH --requeue
#
# One node without internet: vLLM serves the reader on the first GPUs, and the run has the others.
# On the login node, with HF_HOME and SIGMAVORTEX_HOME on a file system that the nodes share:
#
#   sigmavortex fetch job.yaml reader=null
#   hf download Qwen/Qwen3-8B
#   sbatch with_vllm.sbatch Qwen/Qwen3-8B job.yaml --out results/first
#
# The same command resumes a job that ran out of time.
set -euo pipefail
model=$1
shift
server_gpus=${SERVER_GPUS:-2}
export HF_HUB_OFFLINE=1

IFS=, read -ra gpus <<< "${CUDA_VISIBLE_DEVICES:?The job has no GPU}"
for_server=$(IFS=,; echo "${gpus[*]:0:server_gpus}")
for_run=$(IFS=,; echo "${gpus[*]:server_gpus}")

# Other jobs may share the node, so the port is a free one and the server needs a key.
port=$(python -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])')
VLLM_API_KEY=$(python -c 'import secrets; print(secrets.token_hex(16))')
export VLLM_API_KEY
# With a revision, the port is no part of the reader's identity, so a later job resumes this one and shares its cache.
revision=$(python -c '
import os, sys, huggingface_hub
print(os.path.basename(os.path.dirname(huggingface_hub.hf_hub_download(sys.argv[1], "config.json"))))' "$model")

CUDA_VISIBLE_DEVICES=$for_server vllm serve "$model" --revision "$revision" \
  --host 127.0.0.1 --port "$port" --tensor-parallel-size "$server_gpus" &
server=$!
trap 'kill $server 2> /dev/null' EXIT
until curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$port/health"; do
  kill -0 $server 2> /dev/null || { echo "vLLM ended before it was ready." >&2; exit 1; }
  sleep 2
done

reader="{name: '$model', revision: '$revision', base_url: 'http://127.0.0.1:$port/v1',
         api_key_env: VLLM_API_KEY, concurrency: 256}"
CUDA_VISIBLE_DEVICES=$for_run sigmavortex run "$1" "reader=$reader" "${@:2}"
