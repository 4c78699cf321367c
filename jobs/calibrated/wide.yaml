# The multi-hop samples among real passages of Wikipedia, in one index. benchmarks/calibrated_checks.py draws them.
datasets:
  - name: hotpotqa
    distractors: &wide [results/calibrated/wikipedia.parquet, dev/hotpotqa.json, dev/2wiki.json, dev/musique.jsonl]
  - {name: 2wiki, distractors: *wide}
  - {name: musique, distractors: *wide}
reader: null
systems: [naive, bm25, calibrated]
set: {sigma: false}
candidates: false
report: false
