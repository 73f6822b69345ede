- id: auditor-validate
  name: auditor validate
  description: Read CPU, memory and pids limits as the deployer will, and fail where one is erased.
  entry: auditor validate
  language: python
  # A Compose project is read whole, from its folder. For other layouts, set `args` and `files`.
  args: [.]
  pass_filenames: false
  files: (^|/)(\.env|.*\.ya?ml)$
