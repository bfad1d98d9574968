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
      - name: Install PyTorch's CPU build
        run: |
          python -m venv .venv
          .venv/bin/pip install torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
      - name: Build the book and test it
        run: .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: book
          path: _build/html
