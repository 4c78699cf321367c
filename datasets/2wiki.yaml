title: 2Wiki
source: https://github.com/Alab-NII/2wikimultihop
# This copy has no answer ids, so the official scorer's aliases can only be matched to it by text.
hub: framolfese/2WikiMultihopQA
split: validation
file: 2wiki.json
scorer: 2wiki
licence: Apache-2.0; passage text CC BY-SA
credit: Ho et al., 2020
