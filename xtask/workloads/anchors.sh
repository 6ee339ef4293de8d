# shellcheck shell=bash disable=SC2154
# Edits the file in $file at short anchors, so that no other project's text has to be kept here.
# Each takes SCOPE ANCHOR, and works on the first line with ANCHOR from the first line with SCOPE on.
set -euo pipefail

edit() {
  MODE=$1 SCOPE=$2 ANCHOR=$3 TEXT=$4 awk '
    BEGIN { mode = ENVIRON["MODE"]; anchor = ENVIRON["ANCHOR"]; text = ENVIRON["TEXT"] }
    index($0, ENVIRON["SCOPE"]) { inside = 1 }
    inside && !done && (at = index($0, anchor)) {
      done = 1
      if (mode == "before") $0 = text "\n" $0
      else if (mode == "after") $0 = $0 "\n" text
      else $0 = substr($0, 1, at - 1) text substr($0, at + length(anchor))
    }
    { print }
    END { exit !done }
  ' "${file:?}" >"$file.new" || {
    rm -f "$file.new"
    echo "$file has no '$3' after '$2'" >&2
    exit 1
  }
  mv "$file.new" "$file"
}

# These two add the lines on standard input.
before() { edit before "$1" "$2" "$(cat)"; }
after() { edit after "$1" "$2" "$(cat)"; }
# Puts a third argument in the place of the anchor.
replace() { edit replace "$@"; }
