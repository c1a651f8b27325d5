# ./run train [options]: builds the training program and runs it.

run_train() {
  local word data=dataset-fashion-mnist
  for word in "$@"; do
    case $word in --data | --data=* | -h | --help) data= ;; esac
  done
  if [[ $data ]] && ! is_debian; then
    die 2 "$data is a Debian package; download Fashion-MNIST's four files and pass --data FOLDER"
  fi
  require "$library_needs pkg-config zlib1g-dev $data" "$openmp_extras"
  configure train -Dautograd=enabled -Dcli=disabled -Dtests=disabled
  build train lessons/train/convkit-train
  exec "$root/build/train/lessons/train/convkit-train" "$@"
}
