# The fake SDK's counters. The event numbers are made up.
rocprofiler-sdk:
  counters-schema-version: 1
  counters:
  - name: SQ_WAVES
    definitions: [{architectures: [gfx942], block: SQ, event: 0}]
  - name: SQ_WAVE_CYCLES
    definitions: [{architectures: [gfx942], block: SQ, event: 1}]
  - name: SQ_BUSY_CYCLES
    definitions: [{architectures: [gfx942], block: SQ, event: 2}]
  - name: SQ_LEVEL_WAVES
    definitions: [{architectures: [gfx942], block: SQ, event: 3}]
  - name: SQ_INSTS_VALU
    definitions: [{architectures: [gfx942], block: SQ, event: 4}]
  - name: SQ_INSTS_SALU
    definitions: [{architectures: [gfx942], block: SQ, event: 5}]
  - name: SQ_INSTS_LDS
    definitions: [{architectures: [gfx942], block: SQ, event: 6}]
  - name: SQC_DCACHE_HITS
    definitions: [{architectures: [gfx942], block: SQ, event: 10}]
  - name: SQC_DCACHE_REQ
    definitions: [{architectures: [gfx942], block: SQ, event: 11}]
  - name: SQC_ICACHE_HITS
    definitions: [{architectures: [gfx942], block: SQ, event: 12}]
  - name: SQC_ICACHE_REQ
    definitions: [{architectures: [gfx942], block: SQ, event: 13}]
  - name: GRBM_COUNT
    definitions: [{architectures: [gfx942], block: GRBM, event: 0}]
  - name: GRBM_GUI_ACTIVE
    definitions: [{architectures: [gfx942], block: GRBM, event: 1}]
  - name: GRBM_SPI_BUSY
    definitions: [{architectures: [gfx942], block: GRBM, event: 2}]
  - name: TCC_HIT
    definitions: [{architectures: [gfx942], block: TCC, event: 0}]
  - name: TCC_HIT_sum
    definitions: [{architectures: [gfx942], expression: "reduce(TCC_HIT,sum)"}]
  - name: TCC_MISS
    definitions: [{architectures: [gfx942], block: TCC, event: 1}]
  - name: TCC_MISS_sum
    definitions: [{architectures: [gfx942], expression: "reduce(TCC_MISS,sum)"}]
  - name: TCC_BUBBLE
    definitions: [{architectures: [gfx942], block: TCC, event: 2}]
  - name: TCC_BUBBLE_sum
    definitions: [{architectures: [gfx942], expression: "reduce(TCC_BUBBLE,sum)"}]
  - name: TCC_EA0_RDREQ
    definitions: [{architectures: [gfx942], block: TCC, event: 3}]
  - name: TCC_EA0_RDREQ_sum
    definitions: [{architectures: [gfx942], expression: "reduce(TCC_EA0_RDREQ,sum)"}]
  - name: TCC_EA0_RDREQ_32B
    definitions: [{architectures: [gfx942], block: TCC, event: 4}]
  - name: TCC_EA0_RDREQ_32B_sum
    definitions: [{architectures: [gfx942], expression: "reduce(TCC_EA0_RDREQ_32B,sum)"}]
  - name: TCC_EA0_WRREQ
    definitions: [{architectures: [gfx942], block: TCC, event: 5}]
  - name: TCC_EA0_WRREQ_sum
    definitions: [{architectures: [gfx942], expression: "reduce(TCC_EA0_WRREQ,sum)"}]
  - name: TCC_EA0_WRREQ_64B
    definitions: [{architectures: [gfx942], block: TCC, event: 6}]
  - name: TCC_EA0_WRREQ_64B_sum
    definitions: [{architectures: [gfx942], expression: "reduce(TCC_EA0_WRREQ_64B,sum)"}]
  - name: GRBM_COUNT_max
    definitions: [{architectures: [gfx942], expression: "reduce(GRBM_COUNT,max)"}]
