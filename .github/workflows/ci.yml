name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        python: ["3.10", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The tests use the others as builds. The last one runs the harness.
          python-version: |
            3.8
            3.13
            3.14t
            ${{ matrix.python }}
      - run: bash .ci/run
