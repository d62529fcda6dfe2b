rocprofiler-sdk:
  rocpd:
    rocpd_package_version: '1.0'
    path: .
    files:
    - ../schema4.db
