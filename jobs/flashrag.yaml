# FlashRAG's standard set-up, on its own files, with a served reader. See docs/outside.md.
#   sigmavortex index flashrag --embeddings e5_flat_inner.index --out wiki18-e5
#   sigmavortex run flashrag
datasets:
  - {name: nq, path: FlashRAG_datasets/nq/test.jsonl, corpus: wiki18_100w.jsonl}
  - {name: hotpotqa, path: FlashRAG_datasets/hotpotqa/dev.jsonl, corpus: wiki18_100w.jsonl}
  - {name: 2wiki, path: FlashRAG_datasets/2wikimultihopqa/dev.jsonl, corpus: wiki18_100w.jsonl}
  - {name: musique, path: FlashRAG_datasets/musique/dev.jsonl, corpus: wiki18_100w.jsonl}
index: {path: wiki18-e5}
systems: [closed_book, naive]
# Only the questions are encoded. In full precision they find the passages that FlashRAG finds.
encoder: {name: intfloat/e5-base-v2, precision: fp32}
reader:
  name: meta-llama/Meta-Llama-3-8B-Instruct
  base_url: http://localhost:8000/v1
  concurrency: 256
  max_input_tokens: 2048
  max_new_tokens: 32
  allow_cut: true
set:
  # Scores depend on the wording. For FlashRAG's own, see examples/flashrag_prompts.py.
  prompt.with_context: "{context}\n\nUsing these passages, reply with just the answer.\nQuestion: {question}"
  prompt.closed_book: "From what you know, reply with just the answer.\nQuestion: {question}"
  prompt.extract: null
candidates: false
