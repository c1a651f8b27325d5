# Finds the peers, oneDNN and OpenBLAS, and builds the convkit command against them.
#
# A distribution's peers may be years old, which flatters us, so conda-forge's are preferred.
# Both must be OpenMP builds: a second thread pool spins, and slows whoever runs next.
# On macOS conda's would load a second copy of OpenMP's runtime beside Homebrew's, which aborts.

conda_peers=('onednn>=3.7=omp*' 'openblas>=0.3.30=openmp*')

# Installs the peers from conda-forge into the prefix $1, unless they are there already.
fetch_peers() {
  local tool
  # The marker is written last, and names the prefix because conda's prefixes cannot be moved.
  if [[ -f $1/complete && $(<"$1/complete") == "$1" ]]; then return; fi
  for tool in micromamba mamba conda; do
    has_command "$tool" || continue
    say "Installing with $tool, from conda-forge into $(typed "$1"): ${conda_peers[*]}"
    rm -rf "$1"
    if logged peers "$tool" create -y -p "$1" --override-channels -c conda-forge "${conda_peers[@]}"; then
      echo "$1" >"$1/complete"
      return
    fi
    rm -rf "$1"
    say "Using the system's oneDNN and OpenBLAS instead. CONVKIT_PEERS=system skips this attempt."
    return 1
  done
  say "Using the system's oneDNN and OpenBLAS. With micromamba or conda you would get current ones."
  return 1
}

# Prints the peers' prefix, or nothing for the system's.
peers_prefix() {
  case ${CONVKIT_PEERS:-} in
    system) ;;
    '') if ! is_macos && fetch_peers "$cache/peers"; then echo "$cache/peers"; fi ;;
    *)
      [[ -d $CONVKIT_PEERS/include ]] ||
        die 2 "CONVKIT_PEERS ($CONVKIT_PEERS) must be \"system\" or a prefix with an include folder"
      (CDPATH='' cd -- "$CONVKIT_PEERS" && pwd -P)
      ;;
  esac
}

# configure_with_cli NAME MORE_NEEDS MESON_OPTION...: installs what the convkit command needs,
# and configures build/NAME.
configure_with_cli() {
  local prefix folder extras='' search=${PKG_CONFIG_PATH:-}
  prefix=$(peers_prefix) || exit
  [[ $prefix ]] || extras="libopenblas-openmp-dev libdnnl-dev"
  [[ $(uname -s) != Linux ]] || extras="$extras likwid"
  require "$cli_needs $2" "$openmp_extras $extras"
  find_python matplotlib >/dev/null ||
    die 1 "${CONVKIT_PYTHON:-python3} is not a Python 3.10 or later with matplotlib; see CONVKIT_PYTHON"
  # Where Debian's pthreads OpenBLAS is installed too, it is the one that pkg-config would find.
  for folder in /usr/lib/*/openblas-openmp/pkgconfig; do
    [[ $prefix || ! -d $folder ]] || search=$search${search:+:}$folder
  done
  PKG_CONFIG_PATH=$search configure "$1" -Dcli=enabled ${prefix:+"-Dpeers_prefix=$prefix"} "${@:3}"
}
