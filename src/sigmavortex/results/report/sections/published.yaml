# Figures as their authors published them, with shares as fractions. A row is: the published name, the data sets,
# the systems here that stand beside it, the ablation step if any, and a figure for each of the table's metrics.
# A table applies to a run that has one of the systems that it is `about`.
- name: search_r1
  about: [search_r1, search_agent]
  title: Exact match, beside Search-R1's published figures
  setup: >-
    Search-R1 (Jin et al., 2025), quoted at second hand and not checked against the paper: Qwen2.5-7B, with the top 3
    of e5-base-v2 over the Wikipedia of 2018. Its Search-R1 row is a model that was trained to search.
  metrics: [em]
  # The mean of seven data sets never stands beside a mean of fewer.
  needs_every_dataset: true
  rows:
    - [RAG, [nq], [naive], null, [0.349]]
    - [Search-R1, [nq], [search_r1], null, [0.480]]
    - [RAG, [triviaqa], [naive], null, [0.585]]
    - [Search-R1, [triviaqa], [search_r1], null, [0.638]]
    - [RAG, [popqa], [naive], null, [0.392]]
    - [Search-R1, [popqa], [search_r1], null, [0.457]]
    - [RAG, [hotpotqa], [naive], null, [0.299]]
    - [Search-R1, [hotpotqa], [search_r1], null, [0.433]]
    - [RAG, [2wiki], [naive], null, [0.235]]
    - [Search-R1, [2wiki], [search_r1], null, [0.382]]
    - [RAG, [musique], [naive], null, [0.058]]
    - [Search-R1, [musique], [search_r1], null, [0.196]]
    - [RAG, [bamboogle], [naive], null, [0.208]]
    - [Search-R1, [bamboogle], [search_r1], null, [0.432]]
    - [RAG, [nq, triviaqa, popqa, hotpotqa, 2wiki, musique, bamboogle], [naive], null, [0.304]]
    - [Search-R1, [nq, triviaqa, popqa, hotpotqa, 2wiki, musique, bamboogle], [search_r1], null, [0.431]]

- name: systems
  about: [vortex, paper]
  title: Systems, beside VORTEXRAG's published table
  setup: >-
    VORTEXRAG (github.com/vignesh2027/VORTEXRAG): subsets of NaturalQuestions and HotpotQA, GPT-4o, all-mpnet-base-v2,
    faithfulness by DeBERTa-v3 entailment, latency on an A100. The benchmark scripts in its repository use built-in
    toy questions.
  metrics: [em, f1, faithfulness, latency_ms]
  rows:
    - [Naive RAG, [nq, hotpotqa], [naive], null, [0.612, 0.684, 0.71, 120]]
    - [BM25 + Re-rank, [nq, hotpotqa], [bm25_rerank], null, [0.598, 0.661, 0.69, 95]]
    - [HyDE, [nq, hotpotqa], [hyde], null, [0.641, 0.718, 0.74, 340]]
    - [CRAG, [nq, hotpotqa], [crag], null, [0.669, 0.743, 0.78, 290]]
    - [Self-RAG, [nq, hotpotqa], [self_rag], null, [0.684, 0.759, 0.81, 410]]
    - [VORTEXRAG, [nq, hotpotqa], [vortex, paper], null, [0.748, 0.826, 0.94, 185]]

- name: ablation
  about: [vortex, paper]
  title: Cumulative ablation, beside VORTEXRAG's published table
  setup: >-
    VORTEXRAG: the set-up of its systems table, whose first and last rows this one shares. It does not define its
    "SD Reject %" and "CWP Reduce %"; ours are defined on gold labels. The rows of paper include the σ gate from SDC on.
  metrics: [em, f1, faithfulness, drift_rejected, non_gold_cut]
  rows:
    - [Baseline, [nq, hotpotqa], [vortex, paper], baseline, [0.612, 0.684, 0.71, null, null]]
    - [+ TVE, [nq, hotpotqa], [vortex, paper], +TVE, [0.653, 0.721, 0.75, 0.28, 0.12]]
    - [+ VRC, [nq, hotpotqa], [vortex, paper], +VRC, [0.678, 0.749, 0.78, 0.36, 0.21]]
    - [+ SDC, [nq, hotpotqa], [vortex, paper], +SDC, [0.704, 0.782, 0.83, 0.61, 0.31]]
    - [+ CPG, [nq, hotpotqa], [vortex, paper], +CPG, [0.721, 0.803, 0.88, 0.61, 0.58]]
    - [All layers, [nq, hotpotqa], [vortex, paper], +FV, [0.748, 0.826, 0.94, 0.61, 0.71]]

- name: per_dataset
  about: [vortex, paper]
  title: Each data set, beside VORTEXRAG's published table
  setup: "VORTEXRAG: GPT-4o and all-mpnet-base-v2, on samples and corpora that it does not state."
  metrics: [em, f1]
  rows:
    - [Naive RAG, [nq], [naive], null, [0.584, 0.651]]
    - [CRAG, [nq], [crag], null, [0.642, 0.718]]
    - [VORTEXRAG, [nq], [vortex, paper], null, [0.713, 0.794]]
    - [Naive RAG, [hotpotqa], [naive], null, [0.526, 0.613]]
    - [CRAG, [hotpotqa], [crag], null, [0.597, 0.684]]
    - [VORTEXRAG, [hotpotqa], [vortex, paper], null, [0.689, 0.778]]
    - [Naive RAG, [musique], [naive], null, [0.418, 0.537]]
    - [CRAG, [musique], [crag], null, [0.489, 0.612]]
    - [VORTEXRAG, [musique], [vortex, paper], null, [0.572, 0.709]]
    - [Naive RAG, [2wiki], [naive], null, [0.631, 0.708]]
    - [CRAG, [2wiki], [crag], null, [0.694, 0.769]]
    - [VORTEXRAG, [2wiki], [vortex, paper], null, [0.765, 0.837]]

- name: recall
  about: [calibrated]
  title: Recall@5, beside HippoRAG 2's published figures
  setup: >-
    HippoRAG 2 (arXiv 2502.14802): 1,000 questions each, over corpora of 9,811 (HotpotQA), 6,119 (2Wiki) and 11,656
    (MuSiQue) passages. NV-Embed-v2 has 7B parameters, and HippoRAG 2 indexes with a 70B model. Beside each stands the
    nearest kind of system here.
  metrics: [recall_at_5]
  rows:
    - [BM25, [hotpotqa], [bm25], null, [0.748]]
    - [NV-Embed-v2, [hotpotqa], [naive], null, [0.945]]
    - [HippoRAG 2, [hotpotqa], [calibrated], null, [0.963]]
    - [BM25, [2wiki], [bm25], null, [0.653]]
    - [NV-Embed-v2, [2wiki], [naive], null, [0.765]]
    - [HippoRAG 2, [2wiki], [calibrated], null, [0.904]]
    - [BM25, [musique], [bm25], null, [0.435]]
    - [NV-Embed-v2, [musique], [naive], null, [0.697]]
    - [HippoRAG 2, [musique], [calibrated], null, [0.747]]

- name: flashrag
  about: [self_rag, ircot]
  title: Answers, beside FlashRAG's published figures
  setup: "FlashRAG's README: Llama-3-8B over 21 million Wikipedia passages."
  metrics: [em, f1]
  rows:
    - [No retrieval, [nq], [closed_book], null, [0.226, null]]
    - [Standard RAG, [nq], [naive], null, [0.351, null]]
    - [Self-RAG, [nq], [self_rag], null, [0.364, null]]
    - [IRCoT, [nq], [ircot], null, [0.333, null]]
    - [No retrieval, [hotpotqa], [closed_book], null, [null, 0.284]]
    - [Standard RAG, [hotpotqa], [naive], null, [null, 0.353]]
    - [Self-RAG, [hotpotqa], [self_rag], null, [null, 0.296]]
    - [IRCoT, [hotpotqa], [ircot], null, [null, 0.415]]
    - [No retrieval, [2wiki], [closed_book], null, [null, 0.339]]
    - [Standard RAG, [2wiki], [naive], null, [null, 0.210]]
    - [Self-RAG, [2wiki], [self_rag], null, [null, 0.251]]
    - [IRCoT, [2wiki], [ircot], null, [null, 0.324]]
