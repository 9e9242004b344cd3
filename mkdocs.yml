site_name: perturbkit
use_directory_urls: false

theme:
  name: mkdocs
  highlightjs: false  # it would load from a network

nav:
  - Home: index.md
  - Screening a table:
      - Screening and estimating: screening.md
      - Three questions: questions.md
      - Study designs: designs.md
      - Files: files.md
      - Guards: guards.md
      - Plots and the report: report.md
      - Large jobs: scaling.md
  - Other questions:
      - Which parts differ: differential.md
      - Choosing an effect: effects.md
      - Moving a fixed amount: reallocation.md
      - Estimators, contrasts and doses: inference.md
  - Checking:
      - Checking an analysis: checks.md
      - The usual analyses: baselines.md
  - Studies:
      - Crohn's disease: studies/crohns.md
      - A microbiome screen: studies/microbiome.md
      - Repeated visits: studies/hmp2.md
      - Children's days: studies/activity.md
      - Why ordinary tools fail: why.md
      - Census communities: studies/census.md
      - School diversity: studies/schools.md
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
