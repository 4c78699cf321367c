# Every row of the published tables, on the four data sets. Add limit=100 for a first look, or reader=null.
# The methods that search several times are in `multi_hop`.
datasets: [hotpotqa, 2wiki, musique, nq]
systems:
  [closed_book, oracle, naive, bm25, bm25_rerank, hybrid, hybrid_rerank, hyde, crag, self_rag,
   sigma_rag, vortex, paper, calibrated, {name: calibrated_ungated, base: calibrated, set: {sigma.n: null}}]
set: {faithfulness: true}
candidates: false
