# Other languages. No weights have seen XQuAD.
datasets:
  - {name: xquad_en, path: other/xquad.en.json}
  - {name: xquad_ru, path: other/xquad.ru.json}
  - {name: xquad_zh, path: other/xquad.zh.json}
reader: null
systems:
  - naive
  - {name: calibrated, sweep: {calibrated.null_from: [corpus, bank]}}
set: {sigma.n: null}
variants: [gold_removed]
foreign: [{name: nq, path: dev/nq.jsonl, limit: 150}, {name: hotpotqa, path: dev/hotpotqa.json, limit: 150}]
candidates: false
report: false
