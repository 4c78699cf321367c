title: Demo
source: Model-written multi-hop questions. Half is about well-known facts, and half about invented places and things.
file: demo.jsonl
scorer: hotpotqa
licence: MIT
credit: Model-written and model-labelled for this project
