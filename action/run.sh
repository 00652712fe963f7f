#!/usr/bin/env bash
# The steps of action.yml: admit, install and resolve.
set -euo pipefail

host=${GITHUB_SERVER_URL#*://}
export GH_ENTERPRISE_TOKEN=${GH_TOKEN:-}

summarise() { printf '%s\n' "$@" >>"$GITHUB_STEP_SUMMARY"; }

admit() {
  # shellcheck disable=SC2016
  local handed_over='.action == "labeled" and .label.name == $ENV.LABEL and .issue != null and .issue.pull_request == null'
  jq --exit-status "$handed_over" "$GITHUB_EVENT_PATH" >/dev/null || return 0
  # Somebody who may only triage can add a label too.
  local sender permission
  sender=$(jq --raw-output '.sender.login | @uri' "$GITHUB_EVENT_PATH")
  permission=$(gh api --hostname "$host" "repos/$GITHUB_REPOSITORY/collaborators/$sender/permission" --jq .permission)
  if [[ $permission == admin || $permission == write ]]; then
    echo admitted=true >>"$GITHUB_OUTPUT"
  else
    summarise "Nothing was done, because whoever added the label has no write access."
  fi
}

install() {
  local bin=$RUNNER_TEMP/tangle/bin package
  package=$(sed -n "s/^  \"\{0,1\}${HARNESS//[^a-z-]/}\"\{0,1\}: \"\(.*@[0-9.]*\)\",$/\1/p" "$GITHUB_ACTION_PATH/src/base/names.ts")
  [[ $package ]] || { echo "harness must be claude-code, codex, opencode, pi or kimi-code" >&2 && return 64; }
  if ! command -v bwrap >/dev/null; then
    sudo apt-get update --quiet && sudo apt-get install --yes --quiet bubblewrap
  fi
  # Ubuntu keeps the sandbox's namespaces from ordinary users.
  if [[ $(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null) == 1 ]]; then
    sudo sysctl --quiet kernel.apparmor_restrict_unprivileged_userns=0
  fi
  (cd "$GITHUB_ACTION_PATH" && TANGLE_INSTALL_DIR=$bin sh "$GITHUB_ACTION_PATH/install.sh")
  npm install --global --prefix "$RUNNER_TEMP/tangle" --allow-scripts="${package%@*}" "$package"
  echo "$bin" >>"$GITHUB_PATH"
}

resolve() {
  local number result=$RUNNER_TEMP/tangle.json status=0
  number=$(jq --exit-status '.issue.number | numbers' "$GITHUB_EVENT_PATH")
  if ! git config user.email >/dev/null; then
    export GIT_AUTHOR_NAME='github-actions[bot]' GIT_AUTHOR_EMAIL='41898282+github-actions[bot]@users.noreply.github.com'
    export GIT_COMMITTER_NAME=$GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL=$GIT_AUTHOR_EMAIL
  fi
  # On an issue's event the checkout is the default branch, which only the project's own people write.
  if [[ -e tangle.toml ]]; then tangle trust >/dev/null; fi
  # The runner would obey a line of the log that starts with `::`.
  local pause
  pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  echo "::stop-commands::$pause"
  {
    tangle agent prompt --issue "$number" --pr --harness "$HARNESS" --max-spend-usd "$MAX_SPEND_USD" \
      --timeout "$TIMEOUT" --json >"$result" || status=$?
  } 2>&1
  echo "::$pause::"
  jq --raw-output '
    (.pullRequest // empty | "### \(if .draft then "Draft" else "Pull request" end): \(.url)\n\n\(.body)\n"),
    (.error // empty | "### It did not succeed\n", (if type == "string" then . else "\(.what)\n\(.cause // "")" end | splits("[\r\n]+") | "    \(.)"))
  ' "$result" >>"$GITHUB_STEP_SUMMARY"
  jq --raw-output '.pullRequest.url // empty | "pull-request=\(.)"' "$result" >>"$GITHUB_OUTPUT"
  return "$status"
}

case ${1:-} in
  admit) admit ;;
  install) install ;;
  resolve) resolve ;;
  *) exit 64 ;;
esac
