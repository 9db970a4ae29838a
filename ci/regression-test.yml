# Shows that a bug fix's test fails before the fix and passes after it.
# Copy this file to .github/workflows/, and fill in HARNESS_SOURCE.
name: Regression test
on:
  pull_request:
    types: [opened, reopened, synchronize, labeled]
permissions:
  contents: read
env:
  # A git URL, as git+https://HOST/OWNER/REPOSITORY@REVISION, or the path of a wheel.
  # It stands here because a pull request from a fork gets none of the repository's variables.
  HARNESS_SOURCE: ""
defaults:
  run:
    working-directory: . # the folder with the project's pyproject.toml or setup.py
jobs:
  fails-before-passes-after:
    # The tests of a new feature cannot run on the base, and those of a clean-up pass there.
    if: contains(github.event.pull_request.labels.*.name, 'bug')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0 # the base is built too
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the harness
        run: python -m pip install "${HARNESS_SOURCE:?fill it in at the top of this workflow}"
      - name: Run the new tests on the base and on the head
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          base=$(git merge-base "$BASE" HEAD)
          changed() { git diff -z --name-only --relative --diff-filter="$1" "$base" HEAD -- "${@:2}"; }
          mapfile -d '' scenarios < <(changed A ':(glob)scenarios/**/*.py')
          mapfile -d '' tests < <(changed AMR ':(glob)**/test_*.py' ':(glob)**/*_test.py' ':!scenarios')

          status=0
          compare() {
            local report="$RUNNER_TEMP/harness-report/$1"
            harness compare --buggy "git:$base" --fixed git:HEAD --markdown "$GITHUB_STEP_SUMMARY" \
              --html "$report.html" --json "$report.json" --junit "$report.xml" "${@:2}" || status=$?
          }
          if ((${#scenarios[@]})); then compare scenarios "${scenarios[@]}"; fi
          if ((${#tests[@]})); then compare tests -- pytest "${tests[@]/#/./}"; fi
          if ((${#scenarios[@]} + ${#tests[@]} == 0)); then
            echo "::error::This bug fix adds no scenario file and changes no test file."
            status=1
          fi
          # `harness replay FILE` repeats a race from its replay file. The upload would skip a hidden folder.
          if [[ -d .harness/replays ]]; then cp -r .harness/replays "$RUNNER_TEMP/harness-report/"; fi
          exit "$status"
      - name: Keep the reports and replay files
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: harness-report
          path: ${{ runner.temp }}/harness-report
          if-no-files-found: ignore
