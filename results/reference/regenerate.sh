#!/usr/bin/env bash
# Makes the reference tables and figures again: all of them, or those named. SIGMAVORTEX_DATA names the data's folder.
# The runs stay in results/reference_runs. Model calls are cached, so an interrupted pass costs nothing to repeat.
set -euo pipefail
: "${SIGMAVORTEX_DATA:?Set it to the folder that holds dev/, fit/, other/ and wide/}"
cd "$(dirname "$0")/../.."
here=results/reference runs=results/reference_runs wanted=" $* "

is_wanted() { [[ $wanted == "  " || $wanted == *" $1 "* ]]; }

# reference NAME "TABLES" "FIGURES" "OPTIONS OF THE REPORT" JOB [KEY=VALUE ...]
reference() {
  local name=$1 tables=$2 figures=$3 options=$4
  shift 4
  is_wanted "$name" || return 0
  rm -rf "${runs:?}/$name"
  sigmavortex run "$@" report=false --out "$runs/$name"
  sigmavortex report "$runs/$name" $options
  rm -rf "${here:?}/$name"
  mkdir "$here/$name"
  printf '%s\n' "sigmavortex run ${*@Q} --out RUN" "sigmavortex report RUN${options:+ $options}" > "$here/$name/command.txt"
  for table in $tables; do cp "$runs/$name/tables/$table".{md,csv} "$here/$name"; done
  for figure in $figures; do cp "$runs/$name/figures/$figure.png" "$here/$name"; done
}

# Refusals would blur a comparison of contexts. `headline`, `benchmark` and the curves have the gate on too.
ungated='{name: calibrated, set: {sigma.n: null}}'

reference retrieval "main retrieval context published_recall" "funnel" "--ours calibrated" \
  benchmark reader=null "systems=[naive,bm25,hybrid,vortex,paper,$ungated]"
reference headline "main headline paired systems" "" "--ours calibrated_ungated" \
  benchmark limit=50 'systems=[naive,hybrid_rerank,paper,calibrated,calibrated_ungated]'
reference gain "main paired systems confidence confidence_hotpotqa confidence_2wiki confidence_musique" \
  "risk_coverage" "--ours calibrated" \
  benchmark limit=300 sigma.n=null 'datasets=[hotpotqa,2wiki,musique]' 'systems=[naive,calibrated]'
reference benchmark "main paired systems retrieval published_systems published_per_dataset" "scores_em" "" \
  benchmark limit=50
reference multi_hop "main systems context" "cost_tokens_em" "" \
  multi_hop limit=50
reference pr_curves "abstention false_alarms" \
  "precision_recall_sigma precision_recall_delta precision_recall_theta precision_recall_sds suppression_coverage
   context_size false_alarm_rate noise_floor" "" \
  pr_curves candidates=true limit=250
reference ablation_retrieval "ablation_cumulative_paper ablation_leave_one_out_paper" "" "" \
  ablation reader=null 'systems=[paper]' 'ablation=[cumulative,leave_one_out]'
reference ablation "ablation_cumulative_paper published_ablation" "ablation_cumulative_paper_em" "" \
  ablation limit=50 'systems=[paper]'
reference sigma_sweep "sweep" "sweep_sigma_n_em" "" \
  sigma_sweep limit=50 'variants=[]'
options=$(printf ',{name: %s, base: naive, set: {expand.%s: true}}' intent{,} entities{,} sub_questions{,})
reference expansion "paired_hotpotqa paired_2wiki" "" "" \
  benchmark reader=null 'datasets=[hotpotqa,2wiki]' "systems=[naive$options]"
reference worked_cases "systems context" "" "" \
  worked_cases
reference precision "paired per_dataset_em per_dataset_recall_at_5" "" "" \
  benchmark faithfulness=false \
  'systems=[{name: fp32, base: naive, set: {encoder.precision: fp32, reader.precision: fp32}}, {name: int8, base: naive}]'

if is_wanted calibrated; then
  python benchmarks/calibrated_checks.py
fi
if is_wanted support; then
  mkdir -p "$here/support"
  python benchmarks/support_checks.py "$runs/headline" > "$here/support/judges.csv"
  python benchmarks/support_details.py > "$here/support/details.csv"
  python benchmarks/ask_manuals.py > "$here/support/manuals.csv"
fi
