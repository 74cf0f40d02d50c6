# `make docs` builds this with Zensical, from a copy of README.md, CHANGELOG.md and docs/.
site_name: Foldstack
docs_dir: pages
site_dir: site
strict: true

theme:
  font: false # Otherwise each page would ask Google for fonts.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

nav:
  - Home: README.md
  - About this manual: docs/index.md
  - Tutorial: docs/tutorial.md
  - Guides:
      - docs/guides/web-page.md
      - docs/guides/command-line.md
      - docs/guides/python.md
      - docs/guides/http.md
      - docs/guides/tables.md
      - docs/guides/training.md
      - docs/guides/validation.md
      - docs/guides/related.md
      - docs/guides/regression.md
      - docs/guides/targets.md
      - docs/guides/forecasting.md
      - docs/guides/decisions.md
      - docs/guides/evaluating.md
      - docs/guides/explanations.md
      - docs/guides/accountability.md
      - docs/guides/monitoring.md
      - docs/guides/releasing.md
      - docs/guides/webhooks.md
      - docs/guides/model-file.md
      - docs/guides/deployment.md
  - Reference:
      - docs/reference/python.md
      - docs/reference/http.md
      - docs/reference/tables.md
      - docs/reference/recipes.md
      - docs/reference/validation.md
      - docs/reference/related.md
      - docs/reference/targets.md
      - docs/reference/forecasting.md
      - docs/reference/reports.md
      - docs/reference/accountability.md
      - docs/reference/monitoring.md
      - docs/reference/settings.md
      - docs/reference/model-file.md
      - docs/reference/stored-format.md
  - Background:
      - docs/benchmarks.md
      - docs/papers.md
      - docs/architecture.md
      - CHANGELOG.md

# Mermaid is left out, since the theme would fetch it from another host.
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # As on GitHub.

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              # Related parameters share a line, as in "since, until". A test checks the names.
              warn_missing_types: false
              warn_unknown_params: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
