init: ../3/extract
teacher: {model: mean, texts: texts.txt}
data: grades.jsonl
train: {epochs: 2, teacher_passes: 2}
