# Add to .gitlab-ci.yml. Change the runner's tags, the build and the benchmark to your own, and set
# the variable PERFETTO_ROCM_SOURCE to what pip takes: a git+https URL, a path or a wheel.
gpu-gate:
  tags: [amd-gpu] # With ROCm 6.2 or later.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - python3 -m venv .gate
    - .gate/bin/pip install "$PERFETTO_ROCM_SOURCE"
    - export PATH="$PATH:$PWD/.gate/bin"
    - git fetch origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - mkdir base && git archive FETCH_HEAD | tar -x -C base
    - make -C base bench && make bench
    - >-
      perfetto-rocm diff --base-cmd base/bench --new-cmd ./bench --config ci_gate --strict
      --junit diff.xml --html diff.html --trace diff.pftrace.gz
  allow_failure:
    exit_codes: 3 # Inconclusive shows as a warning.
  artifacts:
    when: always
    paths: [diff.html, diff.pftrace.gz]
    reports:
      junit: diff.xml
