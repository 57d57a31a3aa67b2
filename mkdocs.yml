site_name: Playsmith
site_description: Train game characters, and let them keep learning in the shipped game.
strict: true
use_directory_urls: false # so that the site also opens straight from the disk
hooks: [docs/site_hooks.py]
watch: [README.md]
exclude_docs: |
  *.py
  *.toml
  __pycache__/
not_in_nav: /source/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # which would come from another site
  icon: {logo: material/gamepad-variant}
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - sane_lists
  - toc: {permalink: true}

nav:
  - Home: index.md
  - Begin:
      - Tutorial: tutorial.md
      - commands.md
      - glossary.md
      - windows-and-macos.md
  - Connect a game:
      - unity.md
      - godot.md
      - python-games.md
      - gymnasium-and-pettingzoo.md
  - Train:
      - auto.md
      - not-learning.md
      - reports.md
      - imitation.md
      - teams.md
      - long-runs.md
      - python-api.md
  - Ship:
      - learning-in-the-game.md
      - adapting.md
      - Patches: patches.md
      - In Unity and C#: unity-package.md
      - On the web: web.md
      - In C and C++: native.md
  - Reference:
      - Settings: settings.md
      - Commands: reference/commands.md
      - Python: reference/python.md
      - C: reference/c.md
      - formats.md
      - benchmarks.md
  - Change Playsmith:
      - contributing.md
      - architecture.md
      - bundle-format.md
      - program-format.md
