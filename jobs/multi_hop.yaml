# The methods that search more than once, beside the systems that search once. Add limit=100 for a first look.
datasets: [hotpotqa, 2wiki, musique]
systems:
  - naive
  - compress
  - iter_retgen
  - ircot
  - flare
  - self_ask
  - {name: calibrated, set: {sigma.n: null}}
  - {name: ircot_calibrated, base: calibrated, set: {ircot: true, sigma.n: null}}
