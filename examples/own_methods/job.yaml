# sigmavortex run examples/own_methods/job.yaml
datasets: [demo]
reader: google/flan-t5-small
plugins:
  context_words: {metric: "my_methods:context_words"}
systems:
  - naive
  - name: follow_up
    base: naive
    set:
      plugins.follow_up: {method: "my_methods:follow_up"}
  - name: two_hops
    base: naive
    set:
      plugins.two_hops: {retriever: "my_methods:two_hops"}
  - name: near_best
    base: naive
    set:
      plugins.near_best: {stage: "my_methods:near_best"}
    sweep:
      plugins.near_best.margin: [0.1, 0.2, 0.4]
  - name: gated
    base: sigma_rag
    set:
      plugins.near_best: {stage: "my_methods:near_best", after: sigma, margin: 0.2}
    ablation: cumulative
