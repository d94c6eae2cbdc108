- id: routines-check
  name: routines check
  description: Find mistakes in the files under .claude/routines/.
  entry: routines check --folder .claude/routines
  language: python
  files: ^\.claude/routines/
  # One file can break another, through `extends` or `after`, so all are checked.
  pass_filenames: false
