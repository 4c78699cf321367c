# A learned sparse retriever beside BM25. The checkpoint's licence is non-commercial. Any masked language model runs.
datasets: [demo]
reader: null
systems:
  - bm25
  - name: splade
    base: naive
    set:
      plugins.splade: {retriever: "splade:Splade", model: naver/splade-cocondenser-ensembledistil}
