#!/usr/bin/env bash
# Installs what is missing to build ptxlab; with `test`, `lint` or `fuzz`, also what those need. Safe to run again.
set -euo pipefail
cd "$(dirname "$0")/.."

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

is_installed() { dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed'; }

apt_install() {
  local package missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Make sure that the equivalents of these are installed: $*" >&2
    return
  fi
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The tests start their own on loopback, so a service that was not there before is not left running.
install_server() {
  local service
  is_installed "$2" && return
  apt_install "$2"
  [ -d /run/systemd/system ] || return 0
  for service in $1; do
    as_root systemctl disable --now --quiet "$service.socket" 2>/dev/null || true
    as_root systemctl disable --now --quiet "$service" || true
  done
}

pip_install() {
  if [ ! -x .venv/bin/pip ]; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
    python3 -m venv .venv
  fi
  .venv/bin/pip install --quiet --disable-pip-version-check "$@"
}

# The places that ptxlab itself searches.
has_cuda_tool() {
  local root
  command -v "$1" >/dev/null && return
  for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda .toolkit/nvidia/cu13; do
    [ -n "$root" ] && [ -x "$root/bin/$1" ] && return
  done
  return 1
}

# The places that the build searches. An nvcc that is only a wrapper has no headers near it.
has_cuda_header() {
  local root near
  near=$(dirname "$(readlink -f "$(command -v nvcc || echo /usr/bin/nvcc)")")/..
  for root in "$near" "$near/targets/x86_64-linux" "${CUDA_HOME:-/usr}" "${CUDA_PATH:-/usr}" /usr/local/cuda .toolkit/nvidia/cu13; do
    [ -f "$root/include/$1" ] || [ -f "$root/extras/CUPTI/include/$1" ] && return
  done
  return 1
}

# NVIDIA's wheels share one folder, which pip's --target would replace rather than add to.
add_wheels() {
  local staging
  echo "Fetching $* into .toolkit"
  staging=$(mktemp -d)
  pip_install --no-deps --target "$staging" "$@"
  mkdir -p .toolkit
  cp -a "$staging/nvidia" .toolkit/
  rm -rf "$staging"
}

apt_install g++ make cmake ninja-build ccache libcereal-dev libcli11-dev libtomlplusplus-dev libfmt-dev nlohmann-json3-dev libdtl-dev \
  libboost-math-dev libutf8proc-dev libdw-dev libelf-dev zlib1g-dev libzstd-dev liblz4-dev libxxhash-dev libmpfr-dev

command -v cvc5 >/dev/null || apt_install cvc5
command -v z3 >/dev/null || apt_install z3

has_cuda_tool nvcc || add_wheels 'nvidia-cuda-nvcc==13.0.*' 'nvidia-nvvm==13.0.*' 'nvidia-cuda-crt==13.0.*' \
  'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-cccl==13.0.*'
has_cuda_header cuda_occupancy.h || add_wheels 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-crt==13.0.*'
has_cuda_header cupti.h || add_wheels 'nvidia-cuda-cupti==13.0.*'
has_cuda_tool nvdisasm || add_wheels 'nvidia-cuda-nvdisasm>=13.0,<13.3'

for purpose in "$@"; do
  case $purpose in
    test)
      apt_install libgtest-dev git chromium zsh openssh-client
      install_server ssh openssh-server
      install_server munge munge
      install_server "slurmctld slurmd" slurm-wlm
      has_cuda_tool cuobjdump || add_wheels 'nvidia-cuda-cuobjdump>=13.0,<13.3'
      [ -x .venv/bin/pytest ] || pip_install pytest pytest-xdist
      python3 -c 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null || apt_install python3-dev
      .venv/bin/python -c 'import nanobind, triton' 2>/dev/null ||
        pip_install 'nanobind>=3.1,<4' nanobind-backend cloudpickle numpy ml_dtypes 'triton==3.6.*'
      ;;
    lint)
      apt_install clang-format-22 clang-tidy-22 shellcheck
      [ -x .venv/bin/mypy ] || pip_install ruff mypy
      ;;
    fuzz) apt_install clang-22 libclang-rt-22-dev ;;
    *)
      echo "usage: $0 [test] [lint] [fuzz]" >&2
      exit 2
      ;;
  esac
done
