name: tangle
description: Has a coding agent resolve a labelled issue in a sandbox, and opens the pull request.
branding:
  icon: git-pull-request
  color: purple

inputs:
  label:
    description: The label that hands an issue over.
    default: tangle
  harness:
    description: The agent to install and run. It must be claude-code, codex, opencode, pi or kimi-code.
    default: claude-code
  max-spend-usd:
    description: The most that one issue may cost, in dollars.
    default: "5"
  timeout:
    description: How long the agent may work.
    default: 30m
  download-url:
    description: A folder of tangle's release files. Unset, tangle is built from this action's own checkout.
    default: ""
  github-token:
    description: The token that reads the issue and opens the pull request. It never enters the sandbox.
    default: ${{ github.token }}

outputs:
  pull-request:
    description: The pull request's address, if one was opened.
    value: ${{ steps.resolve.outputs.pull-request }}

# No text of the event is ever put in a script. `run.sh` reads the few fields that it needs from the event's file.
runs:
  using: composite
  steps:
    - id: admit
      name: Check the label, and who added it
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/run.sh" admit'
      env:
        GH_TOKEN: ${{ inputs.github-token }}
        LABEL: ${{ inputs.label }}
    - if: steps.admit.outputs.admitted == 'true'
      name: Install tangle and the agent
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/run.sh" install'
      env:
        HARNESS: ${{ inputs.harness }}
        TANGLE_DOWNLOAD_URL: ${{ inputs.download-url }}
    - id: resolve
      if: steps.admit.outputs.admitted == 'true'
      name: Take the issue to a pull request
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/run.sh" resolve'
      env:
        GH_TOKEN: ${{ inputs.github-token }}
        HARNESS: ${{ inputs.harness }}
        MAX_SPEND_USD: ${{ inputs.max-spend-usd }}
        TIMEOUT: ${{ inputs.timeout }}
