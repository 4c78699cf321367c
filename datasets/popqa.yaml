title: PopQA
source: https://github.com/AlexTMallen/adaptive-retrieval
# It has no passages, so a job names a corpus or a retriever.
hub: akariasai/PopQA
split: test
# Its authors report whether the reply contains an answer, to which `accuracy` comes nearest. Later papers report EM.
scorer: squad
licence: MIT, as its repository is
credit: Mallen et al., 2023
