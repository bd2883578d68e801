#!/usr/bin/env bash
# Installs the last commit as a wheel and from git, each into an empty environment, and uses it
# with the environment mounted read-only:  sudo unshare --mount benchmarks/installs.sh
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'umount -q "$scratch"/*/env; rm -rf "$scratch"' EXIT

python3 -m pip wheel --quiet --no-deps --wheel-dir "$scratch" "git+file://$repository"
for source in "$scratch"/hbow-*.whl "git+file://$repository"; do
    cd "$(mktemp -d -p "$scratch")"
    python3 -m venv env
    env/bin/pip install --quiet "$source"
    mount --bind -o ro env env
    (
        export HOME=$PWD/home PATH=$PWD/env/bin:$PATH
        touch storage.py flows.py  # a user's own modules
        PYTHONPATH=$PWD hbow demo
        hbow train hbow-demo/digits --model digits.hbow
        hbow predict digits.hbow hbow-demo/digits/7/0007.png | grep -P '\t7\t'
    )
    echo "Works: $source"
done
