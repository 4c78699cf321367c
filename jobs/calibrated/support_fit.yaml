# The reader's answers on the fitting split, from which benchmarks/fit_support.py fits the judge's coefficients.
datasets:
  - {name: hotpotqa, path: fit/hotpotqa.json, limit: 200}
  - {name: 2wiki, path: fit/2wiki.json, limit: 200}
  - {name: musique, path: results/fitting/musique.jsonl, limit: 150}
  - {name: single_hops, path: results/fitting/single_hops.jsonl, distractors: [fit/nq.jsonl], limit: 150}
systems: [naive, calibrated]
set: {sigma: false, fv: false}
candidates: false
report: false
