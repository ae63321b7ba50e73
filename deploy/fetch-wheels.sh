#!/usr/bin/env bash
# Fills a folder with sidewatch and all it needs, for `install.sh --wheels`. Run it on any machine
# with a network. It fails if any dependency has no wheel for the board.
set -euo pipefail

folder="${1:?usage: deploy/fetch-wheels.sh DIR [PYTHON_VERSION, default 3.14] [ARCHITECTURE, default aarch64] [EXTRAS]}"
version="${2:-3.14}" architecture="${3:-aarch64}"
pip=("${PYTHON:-python3}" -m pip --quiet --disable-pip-version-check)

platforms=(--platform "manylinux2014_$architecture")
for glibc in $(seq 17 36); do
    platforms+=(--platform "manylinux_2_${glibc}_$architecture")
done

built="$(mktemp -d)"
trap 'rm -r "$built"' EXIT
"${pip[@]}" wheel --no-deps --wheel-dir "$built" "$(realpath "$(dirname "$0")/..")"
wheel="$(echo "$built"/*.whl)"
"${pip[@]}" download --only-binary :all: --python-version "$version" "${platforms[@]}" --dest "$folder" "$wheel${4:+[$4]}"
cp "$wheel" "$folder"
