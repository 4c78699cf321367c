# What a stricter σ gate costs in answers, and what it buys on questions that have none.
datasets: [hotpotqa, 2wiki, musique, nq]
systems:
  - naive
  - {name: sigma_rag, sweep: {sigma.n: {start: 0, stop: 10, step: 0.25}}}
  - {name: calibrated, sweep: {sigma.n: [null, 0, 0.5, 1, 1.5, 2, 2.5, 3]}}
variants: [gold_removed]
