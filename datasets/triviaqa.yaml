title: TriviaQA
source: https://nlp.cs.washington.edu/triviaqa
# Open-domain papers call this split the test set. It has no passages, so a job names a corpus or a retriever.
hub: mandarjoshi/trivia_qa
config: unfiltered.nocontext
split: validation
scorer: triviaqa
licence: Apache-2.0; the questions remain their authors'
credit: Joshi et al., 2017
