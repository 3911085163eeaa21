# shellcheck shell=bash
# Installs missing Debian packages; on other systems, names what is missing.

# Each entry is a Debian package and a probe for it: a program, lib:NAME for pkg-config, header:FILE,
# file:PATH, or runtime:NAME for one of clang's.
build_packages=(
    gcc=cc
    libc6-dev=cc
    meson=meson
    ninja-build=ninja
    pkg-config=pkg-config
    protobuf-c-compiler=protoc-c
    libprotobuf-c-dev=lib:libprotobuf-c
    libcsv-dev=header:csv.h
    libedit-dev=lib:libedit
    libinih-dev=lib:inih
    libjansson-dev=lib:jansson
    libjpeg-dev=lib:libjpeg
    libopenblas-dev=lib:openblas
    libpng-dev=lib:libpng
    libsqlite3-dev=lib:sqlite3
)

is_present() {
    case $1 in
    lib:*) pkg-config --exists "${1#lib:}" 2>/dev/null ;;
    header:*) cc -E -include "${1#header:}" -x c /dev/null >/dev/null 2>&1 ;;
    file:*) [[ -e ${1#file:} ]] ;;
    runtime:*) compgen -G "$(clang --print-runtime-dir 2>/dev/null)/${1#runtime:}*" >/dev/null ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

apt_install() {
    local as_root=()
    if ((EUID != 0)); then
        is_present sudo || return 1
        as_root=(sudo)
    fi
    echo "Installing $*" >&2
    # One unreachable source fails the update, though the others may have all that we need.
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@" >&2
}

# need PACKAGE=PROBE...
need() {
    local entry missing=()
    for entry in "$@"; do
        is_present "${entry#*=}" || missing+=("${entry%%=*}")
    done
    ((${#missing[@]} > 0)) || return 0
    if is_present apt-get && apt_install "${missing[@]}"; then
        return 0
    fi
    echo "Please install these (Debian's names), then try again: ${missing[*]}" >&2
    return 1
}

need_build_packages() {
    need "${build_packages[@]}"
}

need_sanitizer_packages() {
    need clang=clang libclang-rt-dev=runtime:libclang_rt.asan llvm=llvm-symbolizer
}
