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
      - name: Build actionlint from its source, for the tests of the workflows
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - run: bash .ci/run
        env:
          HARNESS_TEST_BROWSER: google-chrome # Ubuntu lets this one use its sandbox
