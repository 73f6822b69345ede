- id: auditor-validate
  name: auditor validate
  description: Read CPU, memory and pids limits as the deployer will, and fail where one is erased or deleted.
  # A changed file is checked with the rest of its Compose project.
  entry: auditor validate --changed
  language: python
  require_serial: true
  files: (?i)(^|/)(\.env|.*\.(ya?ml|json|env|hcl|nomad))$
