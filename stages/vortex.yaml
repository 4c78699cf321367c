# VORTEXRAG's seven layers, as published.
all_scores: true
tve: true
vrc: true
sdc: true
cpg: true
rfg: true
ccb: true
fv: true
