#!/usr/bin/env bash
# Unpacks Debian's cmocka for arm64 into DIR, and prints the folder to give Meson as
# pkg_config_path. It needs no root, and leaves the system's apt state alone.
set -euo pipefail

if [[ $# != 1 ]]; then
  echo "usage: $0 DIR" >&2
  exit 2
fi
mkdir -p "$1"
cd "$1"
prefix=$(pwd -P)

apt_for_arm64() {
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Acquire::Languages=none \
    -o Dir::State="$prefix/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$prefix/apt" \
    -o APT::Sandbox::User="$(id -un)" "$@" >&2
}

if ! grep -qsxF "prefix=$prefix/usr" cmocka.pc; then
  mkdir -p apt/lists/partial
  apt_for_arm64 update || true # one unreachable source fails it, yet another may have cmocka
  if ! apt_for_arm64 download libcmocka0 libcmocka-dev; then
    echo "$0: apt's sources have no cmocka for arm64; on Ubuntu, add ports.ubuntu.com to them" >&2
    exit 1
  fi
  for package in ./*.deb; do dpkg-deb --extract "$package" .; done
  rm -r apt ./*.deb
  sed -e '/^prefix=/d' -e "s|\([=IL]\)/usr|\1$prefix/usr|g" \
    usr/lib/aarch64-linux-gnu/pkgconfig/cmocka.pc | cat <(echo "prefix=$prefix/usr") - >cmocka.new
  mv cmocka.new cmocka.pc
fi
echo "$prefix"
