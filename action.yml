name: testloop
description: Judge a pull request or a push. Finds skipped, deleted and weakened tests, and annotates their lines.
branding:
  icon: check-circle
  color: green

inputs:
  command:
    description: "`guard` judges the change and its tests. `gates` also runs the checks in testloop.toml."
    default: guard
  stage:
    description: "For `gates`: pr, premerge, full or release."
    default: premerge
  base:
    description: The revision to measure from. By default, the base of the event.
    default: ""
  working-directory:
    description: The project's folder in the repository.
    default: .

outputs:
  verdict:
    description: The command's verdict, or `error` where it gave none.
    value: ${{ steps.judge.outputs.verdict }}
  junit:
    description: The path of the JUnit report.
    value: ${{ steps.judge.outputs.junit }}
  markdown:
    description: The path of the Markdown report.
    value: ${{ steps.judge.outputs.markdown }}

runs:
  using: composite
  steps:
    - name: Look for testloop
      id: find
      shell: bash
      run: |
        if ! command -v testloop > /dev/null; then
          cd "$GITHUB_ACTION_PATH"
          echo "source=$(find Cargo.* build.rs examples skills src -type f | LC_ALL=C sort | xargs cat | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
        fi

    - name: Restore an earlier build
      id: cache
      if: steps.find.outputs.source
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/testloop
        key: testloop-${{ runner.os }}-${{ runner.arch }}-${{ steps.find.outputs.source }}

    - name: Build testloop
      id: build
      if: steps.find.outputs.source && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # From its own folder, so that the project's toolchain file and cargo settings do not apply.
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root "$RUNNER_TEMP/testloop"

    # Saved now, before any code of the project has run, and whatever the verdict will be.
    - name: Save the build
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/testloop
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - name: Judge the change
      id: judge
      shell: bash
      # Inputs pass through variables, so that none is read as shell text.
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_STAGE: ${{ inputs.stage }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_FOLDER: ${{ inputs.working-directory }}
      run: |
        case $INPUT_COMMAND in
          check | guard) arguments=("$INPUT_COMMAND") ;;
          gates) arguments=(gates "--stage=$INPUT_STAGE") ;;
          *) echo "::error title=bad-argument::The input command must be check, guard or gates." && exit 2 ;;
        esac
        [ -z "$INPUT_BASE" ] || arguments+=("--base=$INPUT_BASE")
        reports=$(mktemp -d "$RUNNER_TEMP/testloop-reports-XXXXXX")
        printf 'junit=%s\nmarkdown=%s\n' "$reports/junit.xml" "$reports/summary.md" >> "$GITHUB_OUTPUT"
        PATH=$PATH:$RUNNER_TEMP/testloop/bin
        testloop "${arguments[@]}" --fetch "--root=$INPUT_FOLDER" --junit "$reports/junit.xml" --markdown "$reports/summary.md"
