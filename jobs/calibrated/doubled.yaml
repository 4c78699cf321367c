# False alarms at a second corpus size: each corpus with the passages of its own fit file added.
datasets:
  - {name: hotpotqa, distractors: [fit/hotpotqa.json], sample: 200}
  - {name: 2wiki, distractors: [fit/2wiki.json], sample: 200}
  - {name: musique, distractors: [fit/musique.jsonl], sample: 200}
  - {name: nq, distractors: [fit/nq.jsonl], sample: 200}
reader: null
systems:
  - {name: calibrated, sweep: {calibrated.null_from: [bank, foreign]}}
set: {sigma.n: null}
variants: [foreign]
candidates: false
report: false
