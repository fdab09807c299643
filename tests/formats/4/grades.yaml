init: ../3/extract
data: grades.jsonl
reading: {label_set: [awful, poor, fair, good, top], ordered: true}
keep_models: all
train: {epochs: 4, parent_rate: 0.5, parent_share: 0.1}
ablation: {seeds: 2}
