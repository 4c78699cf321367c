title: NQ
source: https://github.com/google-research-datasets/natural-questions
# The 2,889 of NQ-open's 3,610 test questions that come with a gold passage.
hub: florin-hf/nq_open_gold
split: test
file: nq.jsonl
scorer: nq
licence: CC BY-SA 3.0
credit: Kwiatkowski et al., 2019; open version by Lee et al., 2019
