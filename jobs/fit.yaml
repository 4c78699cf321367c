# The shipped weights of `calibrated`: python benchmarks/fitting_data.py && sigmavortex fit fit --out weights.json
# $SIGMAVORTEX_DATA names the folder that holds fit/ and other/. For your own weights, list your own labelled data sets.
datasets:
  - {name: hotpotqa, path: fit/hotpotqa.json}
  - {name: 2wiki, path: fit/2wiki.json}
  - {name: musique, path: results/fitting/musique.jsonl}
  - {name: double_hops, path: results/fitting/double_hops.jsonl, distractors: [results/fitting/musique.jsonl]}
  - {name: single_hops, path: results/fitting/single_hops.jsonl, distractors: [results/fitting/musique.jsonl]}
  # The same among unrelated passages. The questions of fit/nq.jsonl are test questions, so only its passages are used.
  - {name: single_hops_apart, path: results/fitting/single_hops.jsonl, distractors: [fit/nq.jsonl]}
  # Another subject.
  - {name: pubmedqa, path: other/pubmedqa.jsonl, sample: 400}
  # So that the weights also serve corpora without titles.
  - {name: hotpotqa_untitled, path: fit/hotpotqa.json, titles: false, limit: 150}
  - {name: 2wiki_untitled, path: fit/2wiki.json, titles: false, limit: 100}
  - {name: musique_untitled, path: results/fitting/musique.jsonl, titles: false, sample: 150}
systems: [calibrated]
variants: [foreign]
# Each choice of features gets trees of its own, for the ablations.
sweep: {tve.enabled: [true, false], vrc.enabled: [true, false]}
