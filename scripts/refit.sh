# ./run refit [SOURCE...] [options]: times every strategy, and fits the cost model's rates to that.

run_refit() {
  local convkit=$root/build/study/cli/convkit results=$root/build/refit pass
  local strategies=im2col,blocked,depthwise,planar,winograd-f2,winograd-f4,winograd-f6,winograd-fn
  case ${1:--} in
    -h | --help) usage && exit ;;
    -*) set -- alexnet c3d convnext_tiny dcgan mobilenet_v2 narrow resnet50 resnext50 unet wav2vec2 "$@" ;;
  esac
  configure_with_cli study ""
  build study cli/convkit scripts/convkit-refit
  rm -rf "$results"
  mkdir -p "$results"
  for pass in forward backward-data backward-weights; do
    say "Timing the $pass pass"
    "$convkit" bench --strategy "$strategies" --repetitions 6 --min-time 0.002 "$@" --pass "$pass" \
      --json "$results/$pass.json" >"$results/$pass.txt"
  done
  say "Fitting. The times are in $(typed "$results")"
  "$root/build/study/scripts/convkit-refit" "$results"/*.json
}
