# Retrieval alone. Change it with titles=false, encoder=NAME or calibrated.weights=PATH.
datasets: [hotpotqa, 2wiki, musique, nq]
reader: null
systems: [naive, calibrated]
set: {sigma: false}
candidates: false
report: false
