# The publication's encoder on four GPUs, each holding a replica of all five networks. See docs/running.md.
#   sigmavortex run cluster --address auto --out s3://BUCKET/runs/first --cache s3://BUCKET/cache
datasets: [hotpotqa, 2wiki, musique, nq]
systems: [naive, sigma_rag, paper, calibrated]
# Every network names its `gpus`: an autoscaling cluster has none until a job asks.
encoder: {name: sentence-transformers/all-mpnet-base-v2, gpus: 0.125, replicas: 4}
reader: {name: google/flan-t5-base, gpus: 0.5, replicas: 4}
nli: {gpus: 0.125, replicas: 4}
judge: {gpus: 0.125, replicas: 4}
relevance: {gpus: 0.125, replicas: 4}
block_size: 128
candidates: false
