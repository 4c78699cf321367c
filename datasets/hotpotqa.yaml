title: HotpotQA
source: https://hotpotqa.github.io
hub: hotpotqa/hotpot_qa
config: distractor
split: validation
file: hotpotqa.json
scorer: hotpotqa
licence: CC BY-SA 4.0
credit: Yang et al., 2018
