# Sourced by the other scripts. Installs what is missing into a cache folder and never changes the default toolchain.
tools="${XDG_CACHE_HOME:-$HOME/.cache}/freshgate"
target=wasm32-unknown-unknown
export PATH="$tools/bin:$PWD/node_modules/.bin:$PATH:/usr/sbin"

has() { command -v "$1" >/dev/null; }
fail() { echo "$*" >&2; exit 1; }

need_debian_packages() {
  has apt-get || fail "Install $* with your package manager, then run this again."
  local as_root=; [ "$(id -u)" = 0 ] || as_root=sudo
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

need_node_packages() {
  has npm || need_debian_packages nodejs npm
  cmp -s package-lock.json node_modules/.installed || { npm ci --no-audit --no-fund && cp package-lock.json node_modules/.installed; }
}

# Sets wasm_path to a PATH whose cargo can build for the browser.
need_wasm_toolchain() {
  wasm_path=$PATH
  if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
    if [ ! -d "$tools/conda/lib/rustlib/$target" ] && ! rustup target add $target 2>/dev/null; then
      has micromamba || fail "Add Rust's $target target, or install micromamba so that a private toolchain can be fetched."
      micromamba create -y -q -p "$tools/conda" -c conda-forge rust=1.96 rust-std-$target=1.96 trunk
    fi
    [ -d "$(rustc --print target-libdir --target $target)" ] || wasm_path="$tools/conda/bin:$PATH"
  fi
  local version; version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/[^0-9.]//gp;}' Cargo.lock)
  [ "$(wasm-bindgen --version 2>/dev/null)" = "wasm-bindgen $version" ] ||
    cargo install wasm-bindgen-cli --locked --version "$version" --root "$tools" --bin wasm-bindgen
}

# Its own target folder, since the compiler may differ from the native one.
wasm_cargo() {
  local command=$1; shift
  PATH=$wasm_path CARGO_TARGET_DIR=target/web cargo "$command" --locked --target $target --no-default-features --features web "$@"
}

# A digest of everything that the bundle is built from.
bundle_sources() {
  find Cargo.lock index.html src www/src -type f -not -path 'src/cli/*' -print0 | LC_ALL=C sort -z | xargs -0 cat | cksum
}
