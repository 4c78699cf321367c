# The seven data sets that papers on search agents report, on FlashRAG's files, over a Search-R1 retrieval server.
# See docs/jobs.md.
datasets:
  - {name: nq, path: FlashRAG_datasets/nq/test.jsonl}
  - {name: triviaqa, path: FlashRAG_datasets/triviaqa/test.jsonl}
  - {name: popqa, path: FlashRAG_datasets/popqa/test.jsonl}
  - {name: hotpotqa, path: FlashRAG_datasets/hotpotqa/dev.jsonl}
  - {name: 2wiki, path: FlashRAG_datasets/2wikimultihopqa/dev.jsonl}
  - {name: musique, path: FlashRAG_datasets/musique/dev.jsonl}
  - {name: bamboogle, path: FlashRAG_datasets/bamboogle/test.jsonl}
reader:
  name: Qwen/Qwen2.5-7B-Instruct
  base_url: http://localhost:8000/v1
  concurrency: 256
retriever: {url: "http://localhost:8001/retrieve"}
set: {top_k: 3}
systems: [closed_book, naive, search_r1, search_agent]
candidates: false
