# Whether reading an unsupported answer again gains EM, on the fitting split.
datasets:
  - {name: hotpotqa, path: fit/hotpotqa.json, limit: 200}
  - {name: 2wiki, path: fit/2wiki.json, limit: 200}
  - {name: musique, path: results/fitting/musique.jsonl, limit: 200}
systems:
  - {name: once, base: calibrated}
  - {name: twice, base: calibrated, set: {fv.attempts: 2}}
set: {sigma: false}
baseline: once
candidates: false
