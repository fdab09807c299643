# The baseline LCF-BERT, which focuses on the words near the aspect. With `distance: tree` it is LCFS.
extends: bert-pair

model:
  name: lcf-bert

search:
  space:
    model.radius: {integer: [1, 6]}

ablation:
  arms:
    cdm: {model.focus: cdm}
    lcfs-cdw: {model.distance: tree}
    lcfs-cdm: {model.distance: tree, model.focus: cdm}

# Published accuracy and macro-F1, from Table 2 of GDD's paper.
paper:
  rest14: {full: [85.91, 79.12], lcfs-cdw: [86.71, 80.31]}
  lap14: {full: [80.21, 76.20], lcfs-cdw: [80.52, 77.13]}
