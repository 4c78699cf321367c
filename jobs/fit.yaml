# The shipped weights of `calibrated`: python benchmarks/fitting_data.py && sigmavortex fit fit --out weights.json
# $SIGMAVORTEX_DATA names the folder that holds fit/, other/ and wide/. For your own weights, list your own data sets.
datasets:
  - {name: hotpotqa, path: fit/hotpotqa.json}
  - {name: 2wiki, path: fit/2wiki.json}
  - {name: musique, path: results/fitting/musique.jsonl}
  - {name: double_hops, path: results/fitting/double_hops.jsonl, distractors: [results/fitting/musique.jsonl]}
  - {name: single_hops, path: results/fitting/single_hops.jsonl, distractors: [results/fitting/musique.jsonl]}
  # The same among unrelated passages. The questions of fit/nq.jsonl are test questions, so only its passages are used.
  - {name: single_hops_apart, path: results/fitting/single_hops.jsonl, distractors: [fit/nq.jsonl]}
  - {name: near_misses, path: results/fitting/near_misses.jsonl, distractors: [fit/nq.jsonl]}
  # Among real Wikipedia passages. The three share one index.
  - name: hotpotqa_wide
    path: fit/hotpotqa.json
    distractors: &wide [results/fitting/wikipedia.parquet, fit/hotpotqa.json, fit/2wiki.json, results/fitting/musique.jsonl]
  - {name: 2wiki_wide, path: fit/2wiki.json, distractors: *wide, limit: 300}
  - {name: musique_wide, path: results/fitting/musique.jsonl, distractors: *wide}
  # Other subjects.
  - {name: pubmedqa, path: other/pubmedqa.jsonl, sample: 400}
  - {name: apache, path: results/fitting/apache.jsonl, corpus: results/fitting/apache_corpus.jsonl}
  - {name: postfix, path: results/fitting/postfix.jsonl, corpus: results/fitting/postfix_corpus.jsonl}
  - {name: python, path: results/fitting/python.jsonl, corpus: results/fitting/python_corpus.jsonl}
  - {name: sqlite, path: results/fitting/sqlite.jsonl, corpus: results/fitting/sqlite_corpus.jsonl}
  # So that the weights also serve corpora without titles.
  - {name: hotpotqa_untitled, path: fit/hotpotqa.json, titles: false, limit: 150}
  - {name: 2wiki_untitled, path: fit/2wiki.json, titles: false, limit: 100}
  - {name: musique_untitled, path: results/fitting/musique.jsonl, titles: false, sample: 150}
systems: [calibrated]
variants: [foreign]
# Each choice of features gets trees of its own, for the ablations.
sweep: {tve.enabled: [true, false], vrc.enabled: [true, false]}
