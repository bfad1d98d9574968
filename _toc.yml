format: jb-book
root: chapters/index
parts:
  - caption: The thesis
    chapters:
      - file: chapters/02-overview
        title: "2 · Overview"
      - file: chapters/06-experiments
        title: "6 · Experiments"
  - caption: Reference
    chapters:
      - file: chapters/reference/api
      - file: chapters/reference/command
      - file: chapters/reference/results
      - file: chapters/reference/benchmark
