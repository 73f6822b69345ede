# yaml-language-server: $schema=../docs/config.schema.json
require: [memory]
accept:
  - {code: limit-erased, workload: erased-limits/*, reason: the example shows this mistake}
  - {code: limit-required, workload: erased-limits/*, reason: the example shows this mistake}
  - {code: kubernetes-millibytes, workload: millibytes, reason: the example shows this mistake}
  - {code: below-docker-minimum, workload: millibytes, reason: the example shows this mistake}
exclude:
  - examples/atlas-invalid-*
  # The same service as atlas.yaml, in orch's other format.
  - examples/atlas-service.json
  # What namespaces already hold, as input to `quota`.
  - examples/quota/tenant-*
