# One corpus of all eight files' passages.
datasets:
  - name: hotpotqa
    distractors: &all
      [dev/hotpotqa.json, dev/2wiki.json, dev/musique.jsonl, dev/nq.jsonl,
       fit/hotpotqa.json, fit/2wiki.json, fit/musique.jsonl, fit/nq.jsonl]
  - {name: 2wiki, distractors: *all}
  - {name: musique, distractors: *all}
  - {name: nq, distractors: *all}
reader: null
systems: [naive, calibrated]
set: {sigma: false}
candidates: false
report: false
