name: auditor
description: Fail a pull request that deletes, erases or mistypes a CPU, memory or pids limit.

inputs:
  path:
    description: Files or folders, one on each line.
    default: "."
  require:
    description: Fail where these have no limit, such as `memory,cpu`. It beats the configuration.
    default: ""
  fail-on:
    description: "`error` or `warning`. It beats the configuration."
    default: ""
  config:
    description: The configuration. By default `.auditor.yaml`, if there is one.
    default: ""
  sarif-file:
    description: Also write SARIF to this file, for a later step to upload.
    default: ""

runs:
  using: composite
  steps:
    - name: Install auditor
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/auditor"
        "$RUNNER_TEMP/auditor/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Check the limits
      shell: bash
      # Inputs reach the script as variables, so that none is read as code.
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        paths=()
        while read -r path; do
          if [ -n "$path" ]; then paths+=("$path"); fi
        done <<< "$INPUT_PATH"
        validate() {
          "$RUNNER_TEMP/auditor/bin/auditor" validate "$@" \
            ${INPUT_REQUIRE:+"--require=$INPUT_REQUIRE"} \
            ${INPUT_FAIL_ON:+"--fail-on=$INPUT_FAIL_ON"} \
            ${INPUT_CONFIG:+"--config=$INPUT_CONFIG"} \
            -- "${paths[@]}"
        }
        status=0
        validate --format github || status=$?
        validate --format markdown >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || true
        if [ -n "$INPUT_SARIF_FILE" ]; then
          validate --format sarif --output "$INPUT_SARIF_FILE" || status=$?
        fi
        exit "$status"
