site_name: popcode
site_description: Fast, calibrated Bayesian decoding of neural populations, and audiovisual cue fusion
strict: true
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
exclude_docs: "*.py"
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            filters: ["!^_"]
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - pymdownx.arithmatex: { generic: true }
extra_javascript:
  - https://cdnjs.cloudflare.com/ajax/libs/mathjax/3.2.2/es5/tex-mml-chtml.min.js
nav:
  - index.md
  - tutorial.md
  - coming-from.md
  - performance.md
  - How to:
      - how-to/decode-a-file.md
      - how-to/decode-imaging.md
      - how-to/decode-in-python.md
      - how-to/handle-faults.md
      - how-to/evaluate.md
      - how-to/test-against-chance.md
      - how-to/decode-around-an-event.md
      - how-to/decode-through-time.md
      - how-to/decode-in-a-maze.md
      - how-to/find-replay.md
      - how-to/decode-unsorted-spikes.md
      - how-to/decode-movement.md
      - how-to/adapt-to-drift.md
      - how-to/simulate.md
      - how-to/fuse-cues.md
      - how-to/fit-observers.md
      - how-to/simulate-a-prosthesis.md
      - how-to/large-recordings.md
      - how-to/extend.md
  - Models:
      - models/decoding.md
      - models/sequences.md
      - models/replay.md
      - models/motor.md
      - models/guards.md
      - models/drift.md
      - models/fusion.md
      - models/observers.md
  - Reference:
      - reference/commands.md
      - reference/files.md
      - reference/saved-models.md
      - reference/datasets.md
      - reference/limits.md
      - reference/api.md
      - reference/api-modules.md
  - architecture.md
