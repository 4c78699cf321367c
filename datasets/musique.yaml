title: MuSiQue-Ans
source: https://github.com/StonyBrookNLP/musique
hub: dgslibisey/MuSiQue
split: validation
file: musique.jsonl
scorer: musique
licence: CC BY 4.0
credit: Trivedi et al., 2022
