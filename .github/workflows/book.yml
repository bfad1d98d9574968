name: Test and build

on: [push, pull_request]

permissions:
  contents: read

jobs:
  book:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: .ci/run
      - run: make book
      - uses: actions/upload-artifact@v4
        with:
          name: book
          path: _build/html
