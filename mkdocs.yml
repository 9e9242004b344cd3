site_name: perturbkit
use_directory_urls: false

theme:
  name: mkdocs
  highlightjs: false  # it would load from a network

nav:
  - Home: index.md
  - Analysing:
      - Screening and estimating: screening.md
      - Three questions: questions.md
      - Which parts differ: differential.md
      - From MaAsLin, ANCOM-BC or LinDA: from-other-tools.md
      - Choosing an effect: effects.md
      - Moving a fixed amount: reallocation.md
      - Study designs: designs.md
      - Files: files.md
      - Guards: guards.md
      - Inference: inference.md
      - Plots and the report: report.md
      - The usual analyses: baselines.md
      - Large jobs: scaling.md
  - Studies:
      - Why ordinary tools fail: why.md
      - Census communities: studies/census.md
      - School diversity: studies/schools.md
      - Children's days: studies/activity.md
      - A microbiome screen: studies/microbiome.md
      - Crohn's disease: studies/crohns.md
  - Predicting:
      - Prediction: prediction.md
      - Augmentation: augmentation.md
  - Extending:
      - Tutorial: tutorial.md
      - Perturbations: plugins.md
      - Hooks: hooks.md
  - Reference:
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
            heading_level: 3
            show_root_toc_entry: false
            show_source: false
