format: jb-book
root: chapters/index
parts:
  - caption: The thesis
    chapters:
      - file: chapters/01-introduction
        title: "1 · Introduction"
      - file: chapters/02-overview
        title: "2 · Overview"
      - file: chapters/03-related-work
        title: "3 · Related work"
      - file: chapters/04-matrices
        title: "4 · Matrix facts"
      - file: chapters/05-1-decomposition
        title: "5.1 · Decomposition"
      - file: chapters/05-2-comments
        title: "5.2 · Comments"
      - file: chapters/05-3-randomness
        title: "5.3 · Random data and starts"
      - file: chapters/05-4-interactions
        title: "5.4 · Interactions"
      - file: chapters/05-5-inconsistency
        title: "5.5 · Inconsistency"
      - file: chapters/06-experiments
        title: "6 · Experiments"
      - file: chapters/07-conclusion
        title: "7 · Conclusion"
      - file: chapters/a-stochastic-proofs
        title: "A · Stochastic proofs"
      - file: chapters/b-l1-bounds
        title: "B · L¹ bounds"
      - file: chapters/c-interpolation
        title: "C · Interpolation"
  - caption: The thesis at a glance
    chapters:
      - file: chapters/ledger
        title: "Ledger"
      - file: chapters/notation
        title: "Notation"
      - file: chapters/errata
        title: "Errata"
  - caption: Reference
    chapters:
      - file: chapters/reference/api
      - file: chapters/reference/command
      - file: chapters/reference/results
      - file: chapters/reference/benchmark
