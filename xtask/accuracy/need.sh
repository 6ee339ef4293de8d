need() { # Installs the Debian packages that are missing.
  dpkg -s "$@" >/dev/null 2>&1 && return
  local root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || root=(sudo "${root[@]}")
  "${root[@]}" apt-get update -qq
  "${root[@]}" apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
}

debian_source() { # Unpacks a source package, NAME or NAME/SUITE, into the current folder and enters it. $corpus keeps the lists.
  local apt=(-o "Dir::Etc::SourceParts=$corpus/.apt/sources" -o "Dir::State::Lists=$corpus/.apt/lists"
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Sandbox::User=root -qq)
  if [ ! -e "$corpus/.apt/ready" ]; then
    mkdir -p "$corpus/.apt/sources" "$corpus/.apt/lists/partial"
    sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >"$corpus/.apt/sources/src.sources"
    apt-get "${apt[@]}" update
    touch "$corpus/.apt/ready"
  fi
  apt-get "${apt[@]}" source "$1"
  cd "${1%/*}"-*/
}
