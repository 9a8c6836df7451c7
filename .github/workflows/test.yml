name: Test
on:
  pull_request:
  workflow_call:
permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        # Naming the shell turns on pipefail.
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v6
        with:
          node-version: "22"
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - name: Install the tools
        id: tools
        run: scripts/install-tools --sudo

      - name: Lint, and run the tests
        if: runner.os == 'Linux'
        run: |
          # Ubuntu denies bubblewrap the user namespaces that it needs.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          .ci/run

      # The tests of processes:: and planted_faults:: need the setsid program, which macOS lacks.
      - name: Run the tests that need only Rust
        if: runner.os == 'macOS'
        run: |
          cargo test --locked --no-fail-fast -- --skip=processes:: --skip=planted_faults:: |
            tee target/plain-tests.log
      - name: Run the tests whose tools macOS has
        if: ${{ !cancelled() && runner.os == 'macOS' && steps.tools.outcome == 'success' }}
        run: |
          # The step above printed what each ignored test needs.
          tools='pytest|node|pytest and node|Django|go|nextest|cmake'
          sed -En "s/^test (.+) \.\.\. ignored, needs ($tools)\$/\1/p" target/plain-tests.log > target/runnable.txt
          test -s target/runnable.txt
          xargs cargo test --locked --no-fail-fast --tests -- --ignored --exact < target/runnable.txt
      - name: Run the tests of the protocol and the packages
        if: ${{ !cancelled() && runner.os == 'macOS' && steps.tools.outcome == 'success' }}
        # test_real_projects.py needs setsid too, and reads peak memory from Linux.
        run: target/tools/python/bin/pytest -m "not slow" --ignore tests/sdk/test_real_projects.py tests/sdk
