# The shipped weights of `calibrated`: sigmavortex fit fit --out weights.json
# $SIGMAVORTEX_DATA names the folder that holds fit/. For your own weights, list your own labelled data sets.
datasets:
  - {name: hotpotqa, path: fit/hotpotqa.json}
  - {name: 2wiki, path: fit/2wiki.json}
  - {name: musique, path: fit/musique.jsonl}
  - {name: nq, path: fit/nq.jsonl}
  # So that the weights also serve corpora without titles.
  - {name: hotpotqa_untitled, path: fit/hotpotqa.json, titles: false, limit: 150}
  - {name: 2wiki_untitled, path: fit/2wiki.json, titles: false, limit: 100}
  - {name: musique_untitled, path: fit/musique.jsonl, titles: false, sample: 150}
  - {name: nq_untitled, path: fit/nq.jsonl, titles: false, limit: 100}
systems: [calibrated]
variants: [foreign]
# Each choice of features gets judges of its own, for the ablations.
sweep: {tve.enabled: [true, false], vrc.enabled: [true, false]}
