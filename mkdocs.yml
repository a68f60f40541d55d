site_name: Offhook
site_description: The phone system for AI agents
strict: true
exclude_docs: tools/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would come from another host, so Pygments colours the code instead
  navigation_depth: 3
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks: [docs/tools/pages.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

# The hook makes index.md, changelog.md, contributing.md and the pages under reference/.
nav:
  - Start:
      - Offhook: index.md
      - Place a call: calling.md
      - Answer calls: answering.md
      - Judge calls: judge.md
  - Guides:
      - Calling:
          - voice.md
          - receipts.md
          - mcp.md
      - Answering:
          - reception.md
          - desks.md
          - front-desk.md
          - dashboard.md
          - simulator.md
          - healthcare.md
      - Judging:
          - formats.md
          - records.md
          - review.md
          - hosted.md
      - Agent to agent:
          - lines.md
          - switchboard.md
          - registry.md
          - conformance.md
      - Your stack:
          - python.md
          - api.md
          - phone.md
          - carriers.md
          - speech.md
          - twilio.md
          - pipecat.md
          - livekit.md
      - deployment.md
  - Concepts:
      - concepts.md
      - understanding.md
      - security.md
      - evaluation.md
      - performance.md
      - architecture.md
      - contributing.md
  - Reference:
      - settings.md
      - reference/settings.md
      - commands.md
      - reference/commands.md
      - reference/python.md
      - atep.md
      - wire.md
      - changelog.md
  - Help:
      - troubleshooting.md
not_in_nav: source/
