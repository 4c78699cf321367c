# Other signals for `confidence`, on the fitting split: NLI, and whether another context gives the same answer.
datasets:
  - {name: hotpotqa, path: fit/hotpotqa.json, sample: 80, seed: 1}
  - {name: 2wiki, path: fit/2wiki.json, sample: 80, seed: 1}
  - {name: musique, path: fit/musique.jsonl, sample: 80, seed: 1}
systems: [naive, calibrated]
set: {sigma: false, fv.per_sentence: false}
candidates: false
report: false
