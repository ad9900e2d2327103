#!/usr/bin/env bash
# What --patch adds to a run on a large checkout, in units of `git status`. The model is a recording.
# Usage: bench/patch.sh [RUNE] [FILES]
set -euo pipefail
rune=$(realpath "${1:-target/release/rune}")
files=${2:-50000}
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
export HOME=$top
mkdir "$top/work"
cd "$top/work"

for ((n = 0; n < files; n++)); do
  ((n % 100)) || mkdir "d$((n / 100))"
  echo "file $n" >"d$((n / 100))/f$n.txt"
done
git init -q
git add -A
git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm Files
git gc -q
sleep 1
git status --short

# The median of 9 runs in milliseconds, each on a clean checkout.
median() {
  local start
  for _ in {1..9}; do
    rm -f new.txt
    start=${EPOCHREALTIME/[.,]/}
    "$@" >/dev/null 2>"$top/log" || { cat "$top/log" >&2 && exit 1; }
    echo $(((${EPOCHREALTIME/[.,]/} - start) / 1000))
  done | sort -n | sed -n 5p
}

cat >"$top/replies.jsonl" <<'EOF'
{"rune_recording":1,"model":"scripted"}
{"calls":[{"name":"write_file","arguments":{"path":"new.txt","content":"new"}}]}
{"text":"Done."}
EOF
run=("$rune" --no-stdin -p go --replay "$top/replies.jsonl")

status=$(median git status)
plain=$(median "${run[@]}")
patched=$(median "${run[@]}" -M --patch "$top/out.patch")
grep -q '^+++ b/new.txt' "$top/out.patch"
echo "$files files: git status $status ms, a read-only run $plain ms, with -M --patch $patched ms"
awk "BEGIN { printf \"--patch costs %.1f git status\n\", ($patched - $plain) / ($status ? $status : 1) }"
