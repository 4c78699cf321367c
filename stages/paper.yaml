# All eight stages, as published.
all_scores: true
tve: true
vrc: true
sigma: true
sdc: true
cpg: true
rfg: true
ccb: true
fv: true
