#!/usr/bin/env bash
# Finds or installs the PostgreSQL and MariaDB servers that servers.py starts, and their clients.
set -euo pipefail
shopt -s nullglob

folders=("$PATH" /usr/sbin /usr/lib/postgresql/*/bin)
has() { (IFS=:; PATH="${folders[*]}" type -P "$1" >/dev/null); }

packages=()
has initdb && has psql || packages+=(postgresql)
has mariadbd && has mariadb-install-db && has mariadb || packages+=(mariadb-server)
((${#packages[@]})) || exit 0

if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
    echo "Install ${packages[*]} from your system's packages, and run this again." >&2
    exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
