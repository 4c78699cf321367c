title: MuSiQue
source: https://github.com/StonyBrookNLP/musique
# MuSiQue-Ans, which has only the answerable questions.
hub: dgslibisey/MuSiQue
split: validation
file: musique.jsonl
scorer: musique
licence: CC BY 4.0
credit: Trivedi et al., 2022
