format: jb-book
root: chapters/index
parts:
  - caption: The thesis
    chapters:
      - file: chapters/02-overview
      - file: chapters/06-experiments
  - caption: Reference
    chapters:
      - file: chapters/reference/api
      - file: chapters/reference/command
      - file: chapters/reference/results
      - file: chapters/reference/benchmark
