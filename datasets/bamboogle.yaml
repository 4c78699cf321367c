title: Bamboogle
source: https://github.com/ofirpress/self-ask
# It has no passages, so a job names a corpus or a retriever.
hub: chiayewken/bamboogle
split: test
scorer: squad
licence: MIT
credit: Press et al., 2023
