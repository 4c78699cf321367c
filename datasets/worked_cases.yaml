title: Worked cases
source: >-
  Model-written after the eight cases that the VORTEXRAG publication describes, which come with no passages. Each question's
  type is its domain preset. The answers are explanations, so read the chosen context before EM.
file: worked_cases.jsonl
scorer: squad
licence: MIT
credit: Model-written and model-labelled for this project; the cases are those of the VORTEXRAG authors
