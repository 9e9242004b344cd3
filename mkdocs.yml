site_name: perturbkit
use_directory_urls: false

theme:
  name: mkdocs
  highlightjs: false  # it would load from a network

nav:
  - Choosing an effect: effects.md
  - Extending:
      - Tutorial: tutorial.md
      - Plugins: plugins.md
      - Mathematics: mathematics.md
  - API reference: reference.md

validation:
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_toc_entry: false
            show_source: false
