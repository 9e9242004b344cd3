site_name: perturbkit
use_directory_urls: false

theme:
  name: mkdocs
  highlightjs: false  # it would load from a network

nav:
  - Home: index.md
  - Screen:
      - Screening a table: screening.md
      - The three answers: questions.md
      - Study designs: designs.md
      - Working with a result: results.md
      - Plots and the report: report.md
      - Files: files.md
      - Guards: guards.md
      - Large jobs: scaling.md
  - Ask more:
      - Which parts differ: differential.md
      - Choosing an effect: effects.md
      - Moving a fixed amount: reallocation.md
      - Prediction: prediction.md
      - Augmentation: augmentation.md
  - Check:
      - Checking an analysis: checks.md
      - The usual analyses: baselines.md
  - Studies:
      - Crohn's disease: studies/crohns.md
      - A microbiome screen: studies/microbiome.md
      - Repeated visits: studies/hmp2.md
      - Children's days: studies/activity.md
      - Votes: studies/election.md
      - Diversity: studies/diversity.md
  - Extend:
      - From an idea to a plugin: tutorial.md
      - Writing a perturbation: plugins.md
      - Hooks: hooks.md
  - Look up:
      - Mathematics: mathematics.md
      - Methods: methods.md
      - Performance: performance.md
      - API: reference.md

markdown_extensions:
  - pymdownx.snippets:
      check_paths: true

validation:
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            group_by_category: false
            heading_level: 3
            show_root_toc_entry: false
            show_source: false
