site_name: stochad
site_description: Fast online learning with regret guarantees
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_options:
              warn_missing_types: false
validation:
  anchors: warn
not_in_nav: /benchmarks/*
nav:
  - Tutorial: index.md
  - how-it-works.md
  - Guides:
      - tables.md
      - forecasts.md
      - reading.md
      - bandits.md
      - serving.md
      - command-line.md
      - libraries.md
  - Research:
      - spaces.md
      - studies.md
      - building.md
      - theory.md
      - proofs.md
  - Reference:
      - api.md
      - benchmarks/index.md
      - engines.md
      - contributing.md
