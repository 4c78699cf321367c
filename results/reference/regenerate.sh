#!/usr/bin/env bash
# Makes the reference tables and figures again: all of them, or those named. SIGMAVORTEX_DATA names the data's folder.
# Model calls are cached, so an interrupted pass costs nothing to repeat.
set -euo pipefail
: "${SIGMAVORTEX_DATA:?Set it to the folder that holds dev/ and fit/}"
here=$(cd "$(dirname "$0")" && pwd)
runs=$(mktemp -d)
trap 'rm -rf "$runs"' EXIT
wanted=" $* "

# reference NAME "TABLES" "FIGURES" JOB [KEY=VALUE ...]
reference() {
  local name=$1 tables=$2 figures=$3
  shift 3
  [[ $wanted == "  " || $wanted == *" $name "* ]] || return 0
  sigmavortex run "$@" --out "$runs/$name"
  sigmavortex report "$runs/$name"
  rm -rf "${here:?}/$name"
  mkdir "$here/$name"
  echo "sigmavortex run ${*@Q}" > "$here/$name/command.txt"
  for table in $tables; do cp "$runs/$name/tables/$table".{md,csv} "$here/$name"; done
  for figure in $figures; do cp "$runs/$name/figures/$figure.png" "$here/$name"; done
}

# Refusals would blur a comparison of contexts and answers. The benchmark and the curves have the gate on.
ungated='{name: calibrated, set: {sigma.n: null}}'

reference retrieval "headline headline_margin retrieval context per_dataset_recall_at_5 published_recall" \
  "scores_recall_at_5 funnel" \
  benchmark reader=null "systems=[naive,bm25,hybrid,vortex,paper,$ungated]"
reference rerankers "headline headline_margin per_dataset_recall_at_5" "" \
  benchmark reader=null sigma.n=null limit=50 'systems=[naive,hybrid,bm25_rerank,hybrid_rerank,calibrated]'
reference benchmark "systems per_dataset_em per_dataset_f1 published_systems published_per_dataset" "scores_em" \
  benchmark limit=20
reference headline "headline headline_margin systems" "" \
  benchmark limit=50 faithfulness=false "systems=[naive,hybrid_rerank,paper,$ungated]"
reference gain "headline systems confidence confidence_hotpotqa confidence_2wiki confidence_musique" "risk_coverage" \
  benchmark sigma.n=null faithfulness=false fv=false 'datasets=[hotpotqa,2wiki,musique]' 'systems=[naive,calibrated]'
reference ablation "ablation_cumulative_paper published_ablation" "ablation_cumulative_paper_em" \
  ablation limit=20 'systems=[paper]'
reference ablation_retrieval "ablation_cumulative_paper ablation_leave_one_out_paper" "" \
  ablation reader=null 'systems=[paper]' 'ablation=[cumulative,leave_one_out]'
reference sigma_sweep "sweep" "sweep_sigma_n_em" \
  sigma_sweep limit=20 'variants=[]'
reference precision "paired per_dataset_em per_dataset_recall_at_5" "" \
  benchmark faithfulness=false \
  'systems=[{name: fp32, base: naive, set: {encoder.precision: fp32, reader.precision: fp32}}, {name: int8, base: naive}]'
reference pr_curves "abstention false_alarms" \
  "precision_recall_sigma precision_recall_delta precision_recall_theta suppression_coverage context_size
   false_alarm_rate noise_floor" \
  pr_curves

if [[ $wanted == "  " || $wanted == *" calibrated "* ]]; then
  cd "$here/../.." && python benchmarks/calibrated_checks.py
fi
