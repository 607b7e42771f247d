name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # go install reads the history
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - run: .ci/run
