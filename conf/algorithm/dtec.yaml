defaults:
  - /algorithm@base: scor
  - _self_
_target_: scorbench_models.baselines.dtec.DTEC
label: DTEC
note: Another model, SCoR by default, corrected with its training errors; reimplemented from a description
