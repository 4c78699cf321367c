# The stages added one by one. Add ablation=leave_one_out to take each away from the whole instead.
datasets: [hotpotqa, 2wiki, musique, nq]
systems: [paper, calibrated]
ablation: cumulative
set: {faithfulness: true}
